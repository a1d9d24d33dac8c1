static float score(global const float *query, global const float *key, int depth)
{
    float sum = 0.0f;
    for (int d = 0; d < depth; ++d)
        sum += query[d] * key[d];
    return sum / sqrt((float)depth);
}

// One work-item for each query. q and dst are (batch, heads, queries, depth), and k and v (batch, heads, keys, depth).
kernel void attention(global const float *q, global const float *k, global const float *v, global float *dst,
                      int keys, int depth, int causal)
{
    const int query = get_global_id(0), queries = get_global_size(0), head = get_global_id(1);
    q += (head * queries + query) * depth;
    dst += (head * queries + query) * depth;
    k += head * keys * depth;
    v += head * keys * depth;
    // The last query sees every key, and each earlier one a key fewer.
    const int seen = causal ? keys - (queries - 1 - query) : keys;

    float largest = -INFINITY, sum = 0.0f;
    for (int j = 0; j < seen; ++j)
        largest = fmax(largest, score(q, k + j * depth, depth));
    for (int d = 0; d < depth; ++d)
        dst[d] = 0.0f;
    for (int j = 0; j < seen; ++j) {
        const float weight = exp(score(q, k + j * depth, depth) - largest);
        sum += weight;
        for (int d = 0; d < depth; ++d)
            dst[d] += weight * v[j * depth + d];
    }
    for (int d = 0; d < depth; ++d)
        dst[d] /= sum;
}
