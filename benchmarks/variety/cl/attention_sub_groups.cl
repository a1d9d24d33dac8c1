// Each sub-group takes whole queries. Its lanes share the depth, and each owns its elements of dst.
#include "sub_groups.h"
#include "attention.h"

REQUIRED_SIZE __kernel void attention(__global const float *q, __global const float *k,
                                      __global const float *v, __global const float *mask,
                                      __global float *dst, int group_queries, SHAPE) {
    int lane = get_sub_group_local_id(), lanes = get_sub_group_size(), head = get_group_id(1);
    int first = get_group_id(0) * group_queries, end = min(first + group_queries, queries);
    k += KV_HEAD(head);
    v += KV_HEAD(head);
    for (int query = first + get_sub_group_id(); query < end; query += get_num_sub_groups()) {
        int row = Q_ROW(head, query);
        float peak = -INFINITY, sum = 0.0f;
        for (int d = lane; d < depth; d += lanes) dst[row + d] = 0.0f;
        for (int j = 0; j < VISIBLE(query); j++) {
            float logit = 0.0f;
            for (int d = lane; d < depth; d += lanes) logit += q[row + d] * k[j * depth + d];
            logit = sub_group_reduce_add(logit) * scale + (mask ? mask[MASK_ROW(head, query) + j] : 0.0f);
            float next = fmax(peak, logit), rescale = exp(peak - SHIFT(next)),
                  weight = exp(logit - SHIFT(next));
            for (int d = lane; d < depth; d += lanes)
                dst[row + d] = dst[row + d] * rescale + weight * v[j * depth + d];
            sum = sum * rescale + weight;
            peak = next;
        }
        for (int d = lane; d < depth; d += lanes) dst[row + d] = sum > 0.0f ? dst[row + d] / sum : 0.0f;
    }
}
