// PyTorch's layer norm: Welford's update in each work-item, and Chan's formula to merge them.
#include "common.h"

typedef struct {
    float count, mean, squares;
} Moments;

static Moments add(Moments m, float x) {
    float delta = x - m.mean;
    m.count += 1.0f;
    m.mean += delta / m.count;
    m.squares += delta * (x - m.mean);
    return m;
}

static Moments merge(Moments a, Moments b) {
    if (b.count == 0.0f) return a;
    float count = a.count + b.count, delta = b.mean - a.mean, share = b.count / count;
    Moments both = {count, a.mean + delta * share, a.squares + b.squares + delta * delta * a.count * share};
    return both;
}

__kernel void norm(__global const DST_T *src, __global const DST_T *gain, __global const DST_T *bias,
                   __global DST_T *dst, __local Moments *shared, int length, float epsilon) {
    int lane = get_local_id(0), lanes = get_local_size(0);
    src += get_group_id(0) * length;
    dst += get_group_id(0) * length;
    Moments own = {0.0f, 0.0f, 0.0f};
    if (length % 4 == 0) {
        for (int i = lane * 4; i < length; i += lanes * 4) {
            float4 x = LOAD4(DST_T, src, i);
            own = add(add(add(add(own, x.s0), x.s1), x.s2), x.s3);
        }
    } else {
        for (int i = lane; i < length; i += lanes) own = add(own, LOAD(DST_T, src, i));
    }
    shared[lane] = own;
    barrier(CLK_LOCAL_MEM_FENCE);
    for (int gap = lanes / 2; gap > 0; gap /= 2) {
        if (lane < gap) shared[lane] = merge(shared[lane], shared[lane + gap]);
        barrier(CLK_LOCAL_MEM_FENCE);
    }
    float mean = shared[0].mean, scale = rsqrt(shared[0].squares / length + epsilon);
    for (int i = lane; i < length; i += lanes) {
        float y = scale * (LOAD(DST_T, src, i) - mean);
        STORE(DST_T, dst, i, (gain ? LOAD(DST_T, gain, i) : 1.0f) * y + (bias ? LOAD(DST_T, bias, i) : 0.0f));
    }
}
