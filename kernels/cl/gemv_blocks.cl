// Vectors of floats times rows of Q4_0 or Q8_0 weights. A work-group computes ROWS outputs of one vector, and each
// of its items takes half a block at a time.
#include "reduce.h"

#define BLOCK 32

// Half h of a block is its elements 8h to 8h + 7, which `low` multiplies, and the eight that lie 16 further on.
#ifdef Q4_0

typedef struct {
    ushort d;
    uchar qs[16];
} Block;

// A nibble q stands for q - 8. The 8 is taken off once, by way of the sum of the vector's elements.
static float8 products(global const uchar *qs, float8 low, float8 high)
{
    const int8 q = convert_int8(vload8(0, qs));
    return convert_float8(q & 15) * low + convert_float8(q >> 4) * high;
}
#define ZERO 8.0f

#else

typedef struct {
    ushort d;
    char qs[32];
} Block;

static float8 products(global const char *qs, float8 low, float8 high)
{
    return convert_float8(vload8(0, qs)) * low + convert_float8(vload8(0, qs + 16)) * high;
}

#endif

static float sum_of(float8 v)
{
    const float4 four = v.lo + v.hi;
    return (four.x + four.y) + (four.z + four.w);
}

kernel void gemv_blocks(global const float *a, int a_batch, int a_row, int a_offset, global const Block *b, int b_batch,
                        int b_row, int b_offset, global float *dst, int dst_batch, int dst_row, int dst_offset,
                        global const float *bias, int m, int n, int k, int share_b, local float *partial)
{
    const int lane = get_local_id(0), lanes = get_local_size(0);
    const int group = get_group_id(0), across = (n + ROWS - 1) / ROWS;
    const int first = group % across * ROWS, vector = group / across % m, batch = group / across / m;
    const int rows = min(n - first, ROWS);
    a += a_offset + batch * a_batch + vector * a_row;
    b += b_offset + batch / share_b * b_batch + first * b_row;
    dst += dst_offset + batch * dst_batch + vector * dst_row;

    float sums[ROWS] = {0.0f};
    for (int part = lane; part < k / BLOCK * 2; part += lanes) {
        const int index = part / 2, within = part % 2 * 8;
        global const float *y = a + index * BLOCK + within;
        const float8 low = vload8(0, y), high = vload8(0, y + 16);
#ifdef ZERO
        const float shift = ZERO * sum_of(low + high);
#else
        const float shift = 0.0f;
#endif
        for (int row = 0; row < rows; ++row) {
            global const Block *block = b + row * b_row + index;
            const float d = vload_half(0, (global const half *)&block->d);
            sums[row] += d * (sum_of(products(block->qs + within, low, high)) - shift);
        }
    }

    for (int row = 0; row < rows; ++row) {
        const float total = reduce(SUM, sums[row], partial);
        if (lane == 0)
            dst[first + row] = bias ? total + bias[first + row] : total;
    }
}
