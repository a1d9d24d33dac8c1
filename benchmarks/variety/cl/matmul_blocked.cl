// Blocks of 4 x 4 outputs in vectors, as MNN has them. The sums start from the bias, and alpha scales a.
#include "common.h"

static float4 load_columns(__global const DST_T *p, int count) {
    if (count >= 4) return LOAD4(DST_T, p, 0);
    return (float4)(LOAD(DST_T, p, 0), count > 1 ? LOAD(DST_T, p, 1) : 0.0f,
                    count > 2 ? LOAD(DST_T, p, 2) : 0.0f, 0.0f);
}

static void store_columns(__global DST_T *p, int count, float4 x, ACTIVATION_PARAMETERS) {
    STORE(DST_T, p, 0, ACTIVATE(x.s0));
    if (count > 1) STORE(DST_T, p, 1, ACTIVATE(x.s1));
    if (count > 2) STORE(DST_T, p, 2, ACTIVATE(x.s2));
    if (count > 3) STORE(DST_T, p, 3, ACTIVATE(x.s3));
}

__kernel void matmul(__global const DST_T *a, __global const DST_T *b, __global const DST_T *bias,
                     __global DST_T *dst, int m, int n, int k, int share_b, float alpha,
                     ACTIVATION_PARAMETERS) {
    int col = get_global_id(0) * 4, row = get_global_id(1) * 4, batch = get_global_id(2);
    int cols = n - col, rows = m - row;
    a += (batch * m + row) * k;
    b += batch / share_b * k * n + col;
    dst += (batch * m + row) * n + col;

    // Rows past the end repeat the last one, and are not stored.
    int4 starts = min((int4)(0, 1, 2, 3), rows - 1) * k;
    float4 sum0 = bias ? load_columns(bias + col, cols) : (float4)0.0f, sum1 = sum0, sum2 = sum0, sum3 = sum0;
    for (int i = 0; i < k; i++) {
        float4 right = load_columns(b + i * n, cols);
        sum0 += alpha * LOAD(DST_T, a, starts.s0 + i) * right;
        sum1 += alpha * LOAD(DST_T, a, starts.s1 + i) * right;
        sum2 += alpha * LOAD(DST_T, a, starts.s2 + i) * right;
        sum3 += alpha * LOAD(DST_T, a, starts.s3 + i) * right;
    }
    store_columns(dst, cols, sum0, activation, low, high, slope);
    if (rows > 1) store_columns(dst + n, cols, sum1, activation, low, high, slope);
    if (rows > 2) store_columns(dst + 2 * n, cols, sum2, activation, low, high, slope);
    if (rows > 3) store_columns(dst + 3 * n, cols, sum3, activation, low, high, slope);
}
