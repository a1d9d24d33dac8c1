// Tiles in local memory and WORK x WORK outputs in registers, as CLBlast's direct GEMM has them.
#include "common.h"

__kernel void matmul(__global const float *a, __global const float *b, __global const float *bias,
                     __global float *dst, __local float *a_tile, __local float *b_tile, int tile_k, int m,
                     int n, int k, int a_row, int a_step, int b_step, int b_col, int share_b, float alpha,
                     float beta, ACTIVATION_PARAMETERS) {
    int x = get_local_id(0), y = get_local_id(1), width = get_local_size(0), height = get_local_size(1);
    int tile_n = width * WORK, tile_m = height * WORK;
    int col0 = get_group_id(0) * tile_n, row0 = get_group_id(1) * tile_m, batch = get_group_id(2);
    int lane = y * width + x, lanes = width * height;
    a += batch * m * k;
    b += batch / share_b * k * n;

    float sums[WORK][WORK];
    for (int r = 0; r < WORK; r++)
        for (int c = 0; c < WORK; c++) sums[r][c] = 0.0f;

    for (int k0 = 0; k0 < k; k0 += tile_k) {
        for (int i = lane; i < tile_k * tile_m; i += lanes) {
            int row = row0 + i % tile_m, step = k0 + i / tile_m;
            a_tile[i] = row < m && step < k ? a[row * a_row + step * a_step] : 0.0f;
        }
        for (int i = lane; i < tile_k * tile_n; i += lanes) {
            int col = col0 + i % tile_n, step = k0 + i / tile_n;
            b_tile[i] = col < n && step < k ? b[step * b_step + col * b_col] : 0.0f;
        }
        barrier(CLK_LOCAL_MEM_FENCE);
        for (int i = 0; i < tile_k; i++)
            for (int r = 0; r < WORK; r++) {
                float left = a_tile[i * tile_m + r * height + y];
                for (int c = 0; c < WORK; c++) sums[r][c] += left * b_tile[i * tile_n + c * width + x];
            }
        barrier(CLK_LOCAL_MEM_FENCE);
    }

    for (int r = 0; r < WORK; r++)
        for (int c = 0; c < WORK; c++) {
            int row = row0 + r * height + y, col = col0 + c * width + x;
            if (row >= m || col >= n) continue;
            int at = (batch * m + row) * n + col;
            float result = alpha * sums[r][c] + (bias ? bias[col] : 0.0f);
            if (beta != 0.0f) result = fma(beta, dst[at], result);
            dst[at] = ACTIVATE(result);
        }
}
