// Fast math and native functions. The result is kept normalised after every key, as in the first
// FlashAttention.
#include "attention.h"

__kernel void attention(__global const float *q, __global const float *k, __global const float *v,
                        __global const float *mask, __global float *dst, SHAPE) {
    int query = get_global_id(0), head = get_global_id(1);
    q += Q_ROW(head, query);
    dst += Q_ROW(head, query);
    k += KV_HEAD(head);
    v += KV_HEAD(head);
    float peak = 0.0f, sum = 0.0f;
    for (int j = 0; j < VISIBLE(query); j++, k += depth, v += depth) {
        float logit = 0.0f;
        for (int d = 0; d < depth; d++) logit = mad(q[d], k[d], logit);
        logit = mad(logit, scale, mask ? mask[MASK_ROW(head, query) + j] : 0.0f);
        if (j == 0) peak = logit;
        float next = fmax(peak, logit);
        float kept = sum * native_exp(peak - next), weight = native_exp(logit - next);
        sum = kept + weight;
        peak = next;
        float inverse = native_recip(sum);
        for (int d = 0; d < depth; d++) dst[d] = j == 0 ? v[d] : (kept * dst[d] + weight * v[d]) * inverse;
    }
}
