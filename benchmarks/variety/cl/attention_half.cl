// Online softmax with every step in half, and a work-item for each query.
#pragma OPENCL EXTENSION cl_khr_fp16 : enable
#include "attention.h"

__kernel void attention(__global const half *q, __global const half *k, __global const half *v,
                        __global const half *mask, __global half *dst, SHAPE) {
    int query = get_global_id(0), head = get_global_id(1);
    q += Q_ROW(head, query);
    dst += Q_ROW(head, query);
    k += KV_HEAD(head);
    v += KV_HEAD(head);
    half peak = -INFINITY, sum = 0;
    for (int d = 0; d < depth; d++) dst[d] = 0;
    for (int j = 0; j < VISIBLE(query); j++, k += depth, v += depth) {
        half logit = 0;
        for (int d = 0; d < depth; d++) logit += q[d] * k[d];
        logit = logit * (half)scale + (mask ? mask[MASK_ROW(head, query) + j] : (half)0);
        if (logit == (half)-INFINITY) continue;
        half next = fmax(peak, logit), rescale = exp(peak - next), weight = exp(logit - next);
        for (int d = 0; d < depth; d++) dst[d] = dst[d] * rescale + weight * v[d];
        sum = sum * rescale + weight;
        peak = next;
    }
    if (sum > (half)0)
        for (int d = 0; d < depth; d++) dst[d] /= sum;
}
