// Short rows, several to a work-group, as in PyTorch's warp softmax. The logits are kept in local memory in
// base 2: log2(e) is folded into the scale, so that exp2 serves.
#include "common.h"

__attribute__((always_inline)) static float row_reduce(float x, __local float *shared, bool maximum) {
    int lane = get_local_id(0);
    shared[lane] = x;
    barrier(CLK_LOCAL_MEM_FENCE);
    for (int gap = get_local_size(0) / 2; gap > 0; gap /= 2) {
        if (lane < gap)
            shared[lane] =
                maximum ? fmax(shared[lane], shared[lane + gap]) : shared[lane] + shared[lane + gap];
        barrier(CLK_LOCAL_MEM_FENCE);
    }
    float result = shared[0];
    barrier(CLK_LOCAL_MEM_FENCE);
    return result;
}

__kernel void softmax(__global const DST_T *src, __global const DST_T *mask, __global DST_T *dst,
                      __local float *shared, __local float *cache, int rows, int length, int mask_pitch,
                      float scale_log2) {
    int lane = get_local_id(0), lanes = get_local_size(0), row = get_global_id(1);
    int count = row < rows ? length : 0;
    shared += get_local_id(1) * lanes;
    cache += get_local_id(1) * length;
    float peak = -INFINITY;
    for (int i = lane; i < count; i += lanes) {
        float logit = LOAD(DST_T, src, row * length + i) * scale_log2;
        if (mask) logit += LOAD(DST_T, mask, row * mask_pitch + i) * LOG2_E;
        cache[i] = logit;
        peak = fmax(peak, logit);
    }
    peak = row_reduce(peak, shared, true);
    float sum = 0.0f;
    for (int i = lane; i < count; i += lanes) sum += cache[i] = exp2(cache[i] - peak);
    sum = row_reduce(sum, shared, false);
    for (int i = lane; i < count; i += lanes) STORE(DST_T, dst, row * length + i, cache[i] / sum);
}
