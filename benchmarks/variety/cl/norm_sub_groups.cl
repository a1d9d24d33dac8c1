// A work-group for each row. Sub-groups reduce first, and meet in local memory.
#include "sub_groups.h"

__attribute__((always_inline)) static float row_sum(float x, __local float *shared) {
    x = sub_group_reduce_add(x);
    if (get_sub_group_local_id() == 0) shared[get_sub_group_id()] = x;
    barrier(CLK_LOCAL_MEM_FENCE);
    float sum = 0.0f;
    for (uint i = get_sub_group_local_id(); i < get_num_sub_groups(); i += get_sub_group_size())
        sum += shared[i];
    barrier(CLK_LOCAL_MEM_FENCE);
    return sub_group_reduce_add(sum);
}

REQUIRED_SIZE __kernel void norm(__global const float *src, __global const float *gain,
                                 __global const float *bias, __global float *dst, __local float *shared,
                                 int length, int centre, float epsilon) {
    int lane = get_local_id(0), lanes = get_local_size(0);
    src += get_group_id(0) * length;
    dst += get_group_id(0) * length;
    float sum = 0.0f, squares = 0.0f;
    for (int i = lane; i < length; i += lanes) sum += src[i];
    sum = row_sum(sum, shared);
    float mean = centre ? sum / length : 0.0f;
    for (int i = lane; i < length; i += lanes) squares += (src[i] - mean) * (src[i] - mean);
    float scale = rsqrt(row_sum(squares, shared) / length + epsilon);
    for (int i = lane; i < length; i += lanes)
        dst[i] = (src[i] - mean) * scale * (gain ? gain[i] : 1.0f) + (bias ? bias[i] : 0.0f);
}
