// ggml's softmax: a work-group finds the row's maximum, stores the exponentials in dst, and then scales them.
#include "common.h"

__kernel void softmax(__global const float *src, __global const MASK_T *mask, __global float *dst,
                      __local float *shared, int length, int mask_pitch, float scale) {
    int lane = get_local_id(0), lanes = get_local_size(0), row = get_group_id(0);
    src += row * length;
    dst += row * length;
    float peak = -INFINITY;
    for (int i = lane; i < length; i += lanes) {
        float logit = src[i] * scale + (mask ? LOAD(MASK_T, mask, row * mask_pitch + i) : 0.0f);
        dst[i] = logit;
        peak = fmax(peak, logit);
    }
    peak = group_max(peak, shared);
    float sum = 0.0f;
    for (int i = lane; i < length; i += lanes) {
        float weight = exp(dst[i] - peak);
        dst[i] = weight;
        sum += weight;
    }
    float inverse = 1.0f / group_sum(sum, shared);
    for (int i = lane; i < length; i += lanes) dst[i] *= inverse;
}
