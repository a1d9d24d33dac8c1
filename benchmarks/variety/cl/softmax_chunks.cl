// Rows as long as a vocabulary: one launch gives each chunk's maximum and sum, and the next merges them and
// writes.
#include "common.h"

#define LOGIT(i) fma(src[row * length + (i)], scale, mask ? mask[row * mask_pitch + (i)] : 0.0f)

__kernel void summarise(__global const float *src, __global const float *mask, __global float *summaries,
                        __local float *shared, int length, int chunk_length, int mask_pitch, float scale) {
    int lane = get_local_id(0), lanes = get_local_size(0), chunk = get_group_id(0), row = get_group_id(1);
    int begin = chunk * chunk_length, end = min(begin + chunk_length, length);
    float peak = -INFINITY, sum = 0.0f;
    for (int i = begin + lane; i < end; i += lanes) peak = fmax(peak, LOGIT(i));
    peak = group_max(peak, shared);
    for (int i = begin + lane; i < end; i += lanes) sum += exp(LOGIT(i) - SHIFT(peak));
    sum = group_sum(sum, shared);
    if (lane == 0) vstore2((float2)(peak, sum), row * get_num_groups(0) + chunk, summaries);
}

__kernel void normalise(__global const float *src, __global const float *mask,
                        __global const float *summaries, __global float *dst, __local float *shared,
                        int length, int chunk_length, int mask_pitch, float scale, int logarithm) {
    int lane = get_local_id(0), lanes = get_local_size(0), chunks = get_num_groups(0), row = get_group_id(1);
    summaries += 2 * row * chunks;
    float peak = -INFINITY, sum = 0.0f;
    for (int c = lane; c < chunks; c += lanes) peak = fmax(peak, summaries[2 * c]);
    peak = group_max(peak, shared);
    for (int c = lane; c < chunks; c += lanes) sum += summaries[2 * c + 1] * exp(summaries[2 * c] - peak);
    sum = group_sum(sum, shared);
    int begin = get_group_id(0) * chunk_length, end = min(begin + chunk_length, length);
    for (int i = begin + lane; i < end; i += lanes)
        dst[row * length + i] = logarithm ? LOGIT(i) - peak - log(sum) : exp(LOGIT(i) - peak) / sum;
}
