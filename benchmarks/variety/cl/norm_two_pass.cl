// A work-group for each row: the mean, then the squares about it. A row that fits is kept in local memory.
#include "common.h"

#define ELEMENT(i) ((i) < cached ? cache[i] : LOAD(DST_T, src, i))

__kernel void norm(__global const DST_T *src, __global const GAIN_T *gain, __global const GAIN_T *bias,
                   __global DST_T *dst, __local float *shared, __local float *cache, int cached, int length,
                   int centre, float epsilon) {
    int lane = get_local_id(0), lanes = get_local_size(0);
    src += get_group_id(0) * length;
    dst += get_group_id(0) * length;
    float sum = 0.0f;
    for (int i = lane; i < length; i += lanes) {
        float x = LOAD(DST_T, src, i);
        if (i < cached) cache[i] = x;
        sum += x;
    }
    sum = group_sum(sum, shared);
    float mean = centre ? sum / length : 0.0f, squares = 0.0f;
    for (int i = lane; i < length; i += lanes) {
        float deviation = ELEMENT(i) - mean;
        squares += deviation * deviation;
    }
    float scale = 1.0f / sqrt(group_sum(squares, shared) / length + epsilon);
    for (int i = lane; i < length; i += lanes) {
        float y = (ELEMENT(i) - mean) * scale;
        if (gain) y *= LOAD(GAIN_T, gain, i);
        if (bias) y += LOAD(GAIN_T, bias, i);
        STORE(DST_T, dst, i, y);
    }
}
