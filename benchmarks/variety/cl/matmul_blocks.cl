// Block-quantised weights for any m: `tiles` expands them into local memory, and `vector` serves a single
// row.
#include "common.h"

#define TILE 8

#ifdef Q8_0
#define BLOCK_BYTES 34
static int quant(__global const uchar *block, int i) { return as_char(block[2 + i]); }
#else
#define BLOCK_BYTES 18
static int quant(__global const uchar *block, int i) { return (block[2 + i % 16] >> (i / 16 * 4) & 15) - 8; }
#endif

static float block_scale(__global const uchar *block) { return vload_half(0, (__global const half *)block); }

__kernel void tiles(__global const A_T *a, __global const uchar *b, __global float *dst, int m, int n,
                    int blocks, int share_b) {
    __local float a_tile[TILE][33], b_tile[TILE][33];
    int x = get_local_id(0), y = get_local_id(1), batch = get_group_id(2);
    int col0 = get_group_id(0) * TILE, row = get_group_id(1) * TILE + y;
    a += (batch * m + min(row, m - 1)) * blocks * 32;
    b += (batch / share_b * n + min(col0 + y, n - 1)) * blocks * BLOCK_BYTES;
    float sum = 0.0f;
    for (int block = 0; block < blocks; block++) {
        float d = block_scale(b + block * BLOCK_BYTES);
        for (int i = x; i < 32; i += TILE) {
            a_tile[y][i] = LOAD(A_T, a, block * 32 + i);
            b_tile[y][i] = d * quant(b + block * BLOCK_BYTES, i);
        }
        barrier(CLK_LOCAL_MEM_FENCE);
        for (int i = 0; i < 32; i++) sum += a_tile[y][i] * b_tile[x][i];
        barrier(CLK_LOCAL_MEM_FENCE);
    }
    if (row < m && col0 + x < n) dst[(batch * m + row) * n + col0 + x] = sum;
}

__kernel void vector(__global const A_T *a, __global const uchar *b, __global float *dst, int n, int blocks,
                     int share_b) {
    int col = get_global_id(0), batch = get_global_id(1);
    a += batch * blocks * 32;
    b += (batch / share_b * n + col) * blocks * BLOCK_BYTES;
    float sum = 0.0f;
    for (int block = 0; block < blocks; block++, a += 32, b += BLOCK_BYTES) {
        float unscaled = 0.0f;
        for (int i = 0; i < 32; i++) unscaled += LOAD(A_T, a, i) * quant(b, i);
        sum += block_scale(b) * unscaled;
    }
    dst[batch * n + col] = sum;
}
