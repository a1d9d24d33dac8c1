// A work-item for each query. It computes the logits twice, and sums into dst.
#include "attention.h"

static float dot_product(__global const float *x, __global const float *y, int depth) {
    float sum = 0.0f;
    for (int d = 0; d < depth; d++) sum += x[d] * y[d];
    return sum;
}

#define LOGIT(j) \
    fma(dot_product(q, k + (j) * depth, depth), scale, mask ? mask[MASK_ROW(head, query) + (j)] : 0.0f)

__kernel void attention(__global const float *q, __global const float *k, __global const float *v,
                        __global const float *mask, __global float *dst, SHAPE) {
    int query = get_global_id(0), head = get_global_id(1), visible = VISIBLE(query);
    q += Q_ROW(head, query);
    dst += Q_ROW(head, query);
    k += KV_HEAD(head);
    v += KV_HEAD(head);
    float peak = -INFINITY, sum = 0.0f;
    for (int j = 0; j < visible; j++) peak = fmax(peak, LOGIT(j));
    for (int d = 0; d < depth; d++) dst[d] = 0.0f;
    for (int j = 0; j < visible; j++) {
        float weight = exp(LOGIT(j) - peak);
        sum += weight;
        for (int d = 0; d < depth; d++) dst[d] += weight * v[j * depth + d];
    }
    for (int d = 0; d < depth; d++) dst[d] /= sum;
}
