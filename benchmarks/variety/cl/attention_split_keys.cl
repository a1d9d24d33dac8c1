// Flash decoding: each slice of the keys gives a normalised result and its logsumexp, and a second launch
// merges them.
#include "attention.h"

__kernel void slices(__global const float *q, __global const K_T *k, __global const K_T *v,
                     __global const float *mask, __global float *partial, __global float *totals,
                     __local float *shared, __local float *weights, int slice_keys, SHAPE) {
    int lane = get_local_id(0), lanes = get_local_size(0), query = get_group_id(1), head = get_group_id(2);
    int first = get_group_id(0) * slice_keys, count = min(slice_keys, VISIBLE(query) - first);
    int slot = (head * queries + query) * get_num_groups(0) + get_group_id(0);
    q += Q_ROW(head, query);
    k += KV_HEAD(head) + first * depth;
    v += KV_HEAD(head) + first * depth;
    float peak = -INFINITY, sum = 0.0f;
    for (int j = lane; j < count; j += lanes) {
        float logit = 0.0f;
        for (int d = 0; d < depth; d++) logit += q[d] * LOAD(K_T, k, j * depth + d);
        weights[j] = logit * scale + (mask ? mask[MASK_ROW(head, query) + first + j] : 0.0f);
        peak = fmax(peak, weights[j]);
    }
    peak = group_max(peak, shared);
    for (int j = lane; j < count; j += lanes) sum += weights[j] = exp(weights[j] - SHIFT(peak));
    sum = group_sum(sum, shared);
    for (int d = lane; d < depth; d += lanes) {
        float out = 0.0f;
        for (int j = 0; j < count; j++) out += weights[j] * LOAD(K_T, v, j * depth + d);
        partial[slot * depth + d] = sum > 0.0f ? out / sum : 0.0f;
    }
    if (lane == 0) totals[slot] = sum > 0.0f ? peak + log(sum) : -INFINITY;
}

__kernel void merge(__global const float *partial, __global const float *totals, __global float *dst,
                    int count, int depth) {
    int d = get_global_id(0), row = get_global_id(1);
    totals += row * count;
    partial += row * count * depth + d;
    float peak = -INFINITY, sum = 0.0f, out = 0.0f;
    for (int s = 0; s < count; s++) peak = fmax(peak, totals[s]);
    for (int s = 0; s < count; s++) {
        float weight = exp(totals[s] - SHIFT(peak));
        sum += weight;
        out += weight * partial[s * depth];
    }
    dst[row * depth + d] = sum > 0.0f ? out / sum : 0.0f;
}
