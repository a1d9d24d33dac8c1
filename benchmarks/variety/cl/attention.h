// The shape that every attention kernel takes, and where a head's data lie. `head` counts over the batch too.
#include "common.h"

#define SHAPE                                                                                             \
    int heads, int queries, int keys, int depth, int share_kv, int causal, int mask_batch, int mask_head, \
        float scale

#define Q_ROW(head, query) (((head) * queries + (query)) * depth)
#define KV_HEAD(head) ((head) / share_kv * keys * depth)
#define MASK_ROW(head, query) ((head) / heads * mask_batch + (head) % heads * mask_head + (query) * keys)
#define VISIBLE(query) (causal ? (query) + keys - queries + 1 : keys)
