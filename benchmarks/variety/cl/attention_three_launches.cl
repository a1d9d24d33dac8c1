// Scores, softmax and weighted sum as launches of their own, with f32 scratch between them. The scale goes on
// q.
#include "attention.h"

__kernel void score(__global const DST_T *q, __global const DST_T *k, __global const DST_T *mask,
                    __global float *scores, SHAPE) {
    int key = get_global_id(0), query = get_global_id(1), head = get_global_id(2);
    q += Q_ROW(head, query);
    k += KV_HEAD(head) + key * depth;
    float sum = 0.0f;
    for (int d = 0; d < depth; d++) sum += LOAD(DST_T, q, d) * scale * LOAD(DST_T, k, d);
    if (mask) sum += LOAD(DST_T, mask, MASK_ROW(head, query) + key);
    scores[(head * queries + query) * keys + key] = key < VISIBLE(query) ? sum : -INFINITY;
}

__kernel void softmax(__global float *scores, __local float *shared, int keys) {
    int lane = get_local_id(0), lanes = get_local_size(0);
    scores += get_group_id(0) * keys;
    float peak = -INFINITY, sum = 0.0f;
    for (int j = lane; j < keys; j += lanes) peak = fmax(peak, scores[j]);
    peak = group_max(peak, shared);
    for (int j = lane; j < keys; j += lanes) sum += scores[j] = exp(scores[j] - SHIFT(peak));
    sum = group_sum(sum, shared);
    float inverse = sum > 0.0f ? 1.0f / sum : 0.0f;
    for (int j = lane; j < keys; j += lanes) scores[j] *= inverse;
}

__kernel void weigh(__global const float *scores, __global const DST_T *v, __global DST_T *dst, SHAPE) {
    int d = get_global_id(0), query = get_global_id(1), head = get_global_id(2);
    scores += (head * queries + query) * keys;
    v += KV_HEAD(head) + d;
    float sum = 0.0f;
    for (int j = 0; j < keys; j++) sum += scores[j] * LOAD(DST_T, v, j * depth);
    STORE(DST_T, dst, Q_ROW(head, query) + d, sum);
}
