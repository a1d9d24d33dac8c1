// Flash attention. Each work-item has one query of a head. Its work-group brings the keys and values into local memory,
// `block` at a time, and the item keeps a running maximum, a running sum and a running output.
#include "floats.h"

// A pointer, the strides of the batch, head and row axes, and an offset. A row is contiguous.
#define HEADS(type, t) global type *t, int t##_batch, int t##_head, int t##_row, int t##_offset
#define ROW(t, head, row) (t + t##_offset + batch * t##_batch + (head) * t##_head + (row) * t##_row)

kernel void flash_attention(HEADS(const STORED, q), HEADS(const STORED, k), HEADS(const STORED, v),
                            HEADS(const STORED, mask), HEADS(STORED, dst), int heads, int queries, int keys, int depth,
                            int share_kv, int causal, float scale, int block, local float *k_block,
                            local float *v_block)
{
    const int lane = get_local_id(0), lanes = get_local_size(0);
    const int group = get_group_id(0), tiles = (queries + lanes - 1) / lanes;
    const int first = group % tiles * lanes, head = group / tiles % heads, batch = group / tiles / heads;
    const int query = first + lane, kv_head = head / share_kv;
    // An item past the last query still helps to load.
    const bool active = query < queries;
    // The queries are the last ones of the sequence, so a causal one also sees all that came before the first.
    const int past = keys - queries;
    const int own_end = causal ? past + query + 1 : keys;
    const int group_end = causal ? min(past + first + lanes, keys) : keys;

    float own[MAX_DEPTH], out[MAX_DEPTH];
    for (int d = 0; d < depth; ++d) {
        own[d] = active ? load(ROW(q, head, query) + d) : 0.0f;
        out[d] = 0.0f;
    }

    float largest = -INFINITY, total = 0.0f;
    for (int start = 0; start < group_end; start += block) {
        const int loaded = min(group_end - start, block);
        for (int i = lane; i < loaded * depth; i += lanes) {
            const int key = start + i / depth, d = i % depth;
            k_block[i] = load(ROW(k, kv_head, key) + d);
            v_block[i] = load(ROW(v, kv_head, key) + d);
        }
        barrier(CLK_LOCAL_MEM_FENCE);

        const int seen = active ? min(own_end - start, loaded) : 0;
        float scores[MAX_BLOCK], raised = largest;
        for (int j = 0; j < seen; ++j) {
            float product = 0.0f;
            for (int d = 0; d < depth; ++d)
                product += own[d] * k_block[j * depth + d];
            scores[j] = product * scale + (mask ? load(ROW(mask, head, query) + start + j) : 0.0f);
            raised = fmax(raised, scores[j]);
        }
        // While the mask has hidden every key so far, there is no maximum to subtract.
        if (raised != -INFINITY) {
            const float fading = exp(largest - raised);
            total *= fading;
            for (int d = 0; d < depth; ++d)
                out[d] *= fading;
            for (int j = 0; j < seen; ++j) {
                const float weight = exp(scores[j] - raised);
                total += weight;
                for (int d = 0; d < depth; ++d)
                    out[d] += weight * v_block[j * depth + d];
            }
            largest = raised;
        }
        barrier(CLK_LOCAL_MEM_FENCE);
    }

    if (active) {
        const float reciprocal = total > 0.0f ? 1.0f / total : 0.0f;
        for (int d = 0; d < depth; ++d)
            store(out[d] * reciprocal, ROW(dst, head, query) + d);
    }
}
