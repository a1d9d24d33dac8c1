// Flash attention with a work-group for each query. Its work-items take a key each for the logits, which are
// in base 2, and then share the depth for the sums. Tiles go from the last key to the first, as in
// FlashAttention-2.
#include "attention.h"

__kernel void attention(__global const DST_T *q, __global const DST_T *k, __global const DST_T *v,
                        __global const DST_T *mask, __global DST_T *dst, __local float *shared,
                        __local float *weights, __local float *out, SHAPE) {
    int lane = get_local_id(0), lanes = get_local_size(0), query = get_group_id(1), head = get_group_id(2);
    int visible = VISIBLE(query);
    q += Q_ROW(head, query);
    k += KV_HEAD(head);
    v += KV_HEAD(head);
    for (int d = lane; d < depth; d += lanes) out[d] = 0.0f;
    float peak = -INFINITY, sum = 0.0f;
    for (int first = (visible - 1) / lanes * lanes; first >= 0; first -= lanes) {
        int key = first + lane, count = min(lanes, visible - first);
        float logit = -INFINITY;
        if (key < visible) {
            logit = 0.0f;
            for (int d = 0; d < depth; d++) logit += LOAD(DST_T, q, d) * LOAD(DST_T, k, key * depth + d);
            logit *= scale * LOG2_E;
            if (mask) logit += LOAD(DST_T, mask, MASK_ROW(head, query) + key) * LOG2_E;
        }
        float next = fmax(peak, group_max(logit, shared));
        float rescale = exp2(peak - SHIFT(next));
        weights[lane] = exp2(logit - SHIFT(next));
        sum = sum * rescale + weights[lane];
        peak = next;
        barrier(CLK_LOCAL_MEM_FENCE);
        for (int d = lane; d < depth; d += lanes) {
            float tile_sum = 0.0f;
            for (int j = 0; j < count; j++) tile_sum += weights[j] * LOAD(DST_T, v, (first + j) * depth + d);
            out[d] = out[d] * rescale + tile_sum;
        }
        barrier(CLK_LOCAL_MEM_FENCE);
    }
    sum = group_sum(sum, shared);
    for (int d = lane; d < depth; d += lanes) STORE(DST_T, dst, Q_ROW(head, query) + d, out[d] / sum);
}
