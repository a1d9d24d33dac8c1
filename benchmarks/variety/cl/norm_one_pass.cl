// The variance as mean(x^2) - mean(x)^2, which rounding can make negative.
#include "common.h"

__kernel void norm(__global const DST_T *src, __global const DST_T *gain, __global const DST_T *bias,
                   __global DST_T *dst, __local float *shared, int length, float inverse_length,
                   float epsilon) {
    int lane = get_local_id(0), lanes = get_local_size(0);
    src += get_group_id(0) * length;
    dst += get_group_id(0) * length;
    float sum = 0.0f, squares = 0.0f;
    for (int i = lane; i < length; i += lanes) {
        float x = LOAD(DST_T, src, i);
        sum += x;
        squares += x * x;
    }
    float mean = group_sum(sum, shared) * inverse_length;
    float variance = fmax(group_sum(squares, shared) * inverse_length - mean * mean, 0.0f);
    float scale = rsqrt(variance + epsilon);
    for (int i = lane; i < length; i += lanes) {
        float y = (LOAD(DST_T, src, i) - mean) * scale;
        if (gain) y *= LOAD(DST_T, gain, i);
        if (bias) y += LOAD(DST_T, bias, i);
        STORE(DST_T, dst, i, y);
    }
}
