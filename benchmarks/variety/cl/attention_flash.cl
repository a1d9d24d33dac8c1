// Flash attention as ggml has it: a work-item for each query, tiles of k and v in local memory, and a
// rescaling of the sums for every two keys. DEPTH is compiled in, and is a multiple of 4.
#include "attention.h"

#define VECTORS (DEPTH / 4)

__kernel void attention(__global const float *q, __global const K_T *k, __global const K_T *v,
                        __global const K_T *mask, __global float *dst, __local float4 *k_tile,
                        __local float4 *v_tile, int tile_keys, SHAPE) {
    int lane = get_local_id(0), lanes = get_local_size(0), head = get_group_id(1);
    int query = min((int)get_global_id(0), queries - 1), visible = VISIBLE(query);
    int last_query = min((int)(get_group_id(0) + 1) * lanes, queries) - 1, end = VISIBLE(last_query);
    int mask_row = MASK_ROW(head, query);
    k += KV_HEAD(head);
    v += KV_HEAD(head);

    float4 own_q[VECTORS], out[VECTORS];
    for (int d = 0; d < VECTORS; d++) {
        own_q[d] = vload4(d, q + Q_ROW(head, query));
        out[d] = 0.0f;
    }
    float peak = -INFINITY, sum = 0.0f;
    for (int first = 0; first < end; first += tile_keys) {
        for (int i = lane; i < tile_keys * VECTORS; i += lanes) {
            bool inside = first + i / VECTORS < keys;
            k_tile[i] = inside ? LOAD4(K_T, k, first * DEPTH + 4 * i) : (float4)0.0f;
            v_tile[i] = inside ? LOAD4(K_T, v, first * DEPTH + 4 * i) : (float4)0.0f;
        }
        barrier(CLK_LOCAL_MEM_FENCE);
        for (int j = 0; j < tile_keys && first + j < visible; j += 2) {
            float4 dot0 = 0.0f, dot1 = 0.0f;
            for (int d = 0; d < VECTORS; d++) {
                dot0 += own_q[d] * k_tile[j * VECTORS + d];
                dot1 += own_q[d] * k_tile[(j + 1) * VECTORS + d];
            }
            int key = first + j;
            float logit0 = sum4(dot0) * scale, logit1 = key + 1 < visible ? sum4(dot1) * scale : -INFINITY;
            if (mask) {
                logit0 += LOAD(K_T, mask, mask_row + key);
                if (key + 1 < keys) logit1 += LOAD(K_T, mask, mask_row + key + 1);
            }
            float next = fmax(peak, fmax(logit0, logit1)), shift = SHIFT(next);
            float rescale = exp(peak - shift), weight0 = exp(logit0 - shift), weight1 = exp(logit1 - shift);
            for (int d = 0; d < VECTORS; d++)
                out[d] = out[d] * rescale + weight0 * v_tile[j * VECTORS + d] +
                         weight1 * v_tile[(j + 1) * VECTORS + d];
            sum = sum * rescale + weight0 + weight1;
            peak = next;
        }
        barrier(CLK_LOCAL_MEM_FENCE);
    }
    float inverse = sum > 0.0f ? 1.0f / sum : 0.0f;
    if (get_global_id(0) < queries)
        for (int d = 0; d < VECTORS; d++) vstore4(out[d] * inverse, d, dst + Q_ROW(head, query));
}
