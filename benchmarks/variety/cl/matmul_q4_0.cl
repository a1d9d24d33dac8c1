// ggml's matrix-vector product: a work-group for four rows of weights, and half a block for each work-item.
#include "common.h"

#define BLOCK_BYTES 18

// d * (sum(q * y) - 8 * sum(y)). The nibbles stay in place in their words, as `y` is scaled to match.
static float half_block(__global const uchar *block, int part, float8 y_low, float8 y_high, float y_sum) {
    float d = vload_half(0, (__global const half *)block);
    ushort4 words = vload4(part, (__global const ushort *)(block + 2));
    float4 sums = y_low.even * convert_float4(words & (ushort)0x000f) +
                  y_low.odd * convert_float4(words & (ushort)0x0f00) +
                  y_high.even * convert_float4(words & (ushort)0x00f0) +
                  y_high.odd * convert_float4(words & (ushort)0xf000);
    return d * (sum4(sums) - 8.0f * y_sum);
}

__kernel void matmul(__global const float *a, __global const uchar *b, __global const float *bias,
                     __global float *dst, __local float *shared, int m, int n, int blocks, int share_b) {
    int lane = get_local_id(0), lanes = get_local_size(0);
    int col = get_group_id(0) * 4, row = get_group_id(1), batch = get_group_id(2);
    a += (batch * m + row) * blocks * 32;
    b += batch / share_b * n * blocks * BLOCK_BYTES;
    int4 starts = min(col + (int4)(0, 1, 2, 3), n - 1) * blocks;

    float4 sums = 0.0f;
    int part = lane % 2;
    for (int i = lane / 2; i < blocks; i += lanes / 2) {
        float8 y_low = vload8(part, a + i * 32), y_high = vload8(part, a + i * 32 + 16);
        float y_sum = sum4(y_low.lo + y_low.hi) + sum4(y_high.lo + y_high.hi);
        y_low.odd *= 0x1p-8f;
        y_high.even *= 0x1p-4f;
        y_high.odd *= 0x1p-12f;
        sums.s0 += half_block(b + (starts.s0 + i) * BLOCK_BYTES, part, y_low, y_high, y_sum);
        sums.s1 += half_block(b + (starts.s1 + i) * BLOCK_BYTES, part, y_low, y_high, y_sum);
        sums.s2 += half_block(b + (starts.s2 + i) * BLOCK_BYTES, part, y_low, y_high, y_sum);
        sums.s3 += half_block(b + (starts.s3 + i) * BLOCK_BYTES, part, y_low, y_high, y_sum);
    }
    sums.s0 = group_sum(sums.s0, shared);
    sums.s1 = group_sum(sums.s1, shared);
    sums.s2 = group_sum(sums.s2, shared);
    sums.s3 = group_sum(sums.s3, shared);
    if (lane < 4 && col + lane < n) {
        float sum = lane == 0 ? sums.s0 : lane == 1 ? sums.s1 : lane == 2 ? sums.s2 : sums.s3;
        dst[(batch * m + row) * n + col + lane] = sum + (bias ? bias[col + lane] : 0.0f);
    }
}
