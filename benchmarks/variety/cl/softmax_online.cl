// One pass keeps a running maximum and a sum that is rescaled to it. A second pass writes the row.
#include "common.h"

#define LOGIT(i) fma(LOAD(SRC_T, src, i), scale, mask ? LOAD(SRC_T, mask, row * mask_pitch + (i)) : 0.0f)

__kernel void softmax(__global const SRC_T *src, __global const SRC_T *mask, __global DST_T *dst,
                      __local float *shared, int length, int mask_pitch, float scale, int logarithm) {
    int lane = get_local_id(0), lanes = get_local_size(0), row = get_group_id(0);
    src += row * length;
    dst += row * length;
    float peak = -INFINITY, sum = 0.0f;
    for (int i = lane; i < length; i += lanes) {
        float logit = LOGIT(i), next = fmax(peak, logit);
        sum = sum * exp(peak - SHIFT(next)) + exp(logit - SHIFT(next));
        peak = next;
    }
    float row_peak = group_max(peak, shared), shift = SHIFT(row_peak);
    sum = group_sum(sum * exp(peak - shift), shared);
    if (sum == 0.0f) sum = 1.0f;
    float log_sum = log(sum);
    for (int i = lane; i < length; i += lanes) {
        float shifted = LOGIT(i) - shift;
        STORE(DST_T, dst, i, logarithm ? shifted - log_sum : exp(shifted) / sum);
    }
}
