// Each sub-group takes whole rows, and needs no local memory.
#include "sub_groups.h"

#define LOGIT(i) fma(src[row * length + (i)], scale, mask ? mask[row * mask_pitch + (i)] : 0.0f)

REQUIRED_SIZE __kernel void softmax(__global const float *src, __global const float *mask,
                                    __global float *dst, int rows, int group_rows, int length, int mask_pitch,
                                    float scale) {
    int lane = get_sub_group_local_id(), lanes = get_sub_group_size();
    int first = get_group_id(0) * group_rows, end = min(first + group_rows, rows);
    for (int row = first + get_sub_group_id(); row < end; row += get_num_sub_groups()) {
        float peak = -INFINITY, sum = 0.0f;
        for (int i = lane; i < length; i += lanes) peak = fmax(peak, LOGIT(i));
        peak = sub_group_reduce_max(peak);
        for (int i = lane; i < length; i += lanes) sum += exp(LOGIT(i) - SHIFT(peak));
        sum = sub_group_reduce_add(sum);
        for (int i = lane; i < length; i += lanes)
            dst[row * length + i] = sum > 0.0f ? exp(LOGIT(i) - peak) / sum : 0.0f;
    }
}
