// dst = activation(alpha * a @ b + beta * dst + bias). A work-group of side x side items computes a square tile from
// slices of its operands in local memory, DEPTH deep. Each item keeps BLOCK x BLOCK sums in registers.
#include "floats.h"

// A line is a row of a or a column of b. `aligned` says that every slice of the operand is a whole one.
#define OPERAND(t) global const STORED *t, int t##_batch, int t##_line, int t##_k, int t##_offset, int t##_aligned

enum { NO_ACTIVATION, CLAMPED, LEAKY, GELU, GELU_TANH, SILU };

static float activate(float y, int activation, float low, float high, float slope)
{
    switch (activation) {
    case CLAMPED:
        return fmin(fmax(y, low), high);
    case LEAKY:
        return fmax(y, slope * y);
    case GELU:
        return 0.5f * y * (1.0f + erf(y * M_SQRT1_2_F));
    case GELU_TANH:
        return 0.5f * y * (1.0f + tanh(0.7978845608f * (y + 0.044715f * y * y * y)));
    case SILU:
        return y / (1.0f + exp(-y));
    }
    return y;
}

// Fills slice[DEPTH][span] from an operand of which `lines` lines and `depth` places along k are left.
static void stage(local float *slice, int span, global const STORED *src, int line_stride, int k_stride, int lines,
                  int depth, int aligned)
{
    const int item = get_local_id(0), items = get_local_size(0);
    if (!aligned) {
        for (int i = item; i < span * DEPTH; i += items) {
            const int line = i % span, at = i / span;
            slice[i] = line < lines && at < depth ? load(src + line * line_stride + at * k_stride) : 0.0f;
        }
    } else if (k_stride == 1) {
        for (int i = 4 * item; i < span * DEPTH; i += 4 * items) {
            const int line = i / DEPTH, at = i % DEPTH;
            const float4 four = load4(src + line * line_stride + at);
            local float *place = slice + at * span + line;
            place[0] = four.x;
            place[span] = four.y;
            place[2 * span] = four.z;
            place[3 * span] = four.w;
        }
    } else {
        for (int i = 4 * item; i < span * DEPTH; i += 4 * items)
            vstore4(load4(src + i / span * k_stride + i % span), 0, slice + i);
    }
}

kernel void gemm(OPERAND(a), OPERAND(b), global STORED *dst, int dst_batch, int dst_row, int dst_offset, int m, int n,
                 int k, int share_b, int side, float alpha, float beta, global const STORED *bias, int activation,
                 float low, float high, float slope, local float *a_slice, local float *b_slice)
{
    const int span = side * BLOCK;
    const int across = (n + span - 1) / span, down = (m + span - 1) / span;
    const int group = get_group_id(0), item = get_local_id(0);
    const int left = group % across * span, top = group / across % down * span;
    const int batch = group / across / down;
    // An item's rows and columns lie `side` apart, so that neighbours read neighbouring banks.
    const int x = item % side, y = item / side;
    a += a_offset + batch * a_batch + top * a_line;
    b += b_offset + batch / share_b * b_batch + left * b_line;
    dst += dst_offset + batch * dst_batch;

    float sums[BLOCK][BLOCK] = {{0.0f}};
    for (int start = 0; start < k; start += DEPTH) {
        stage(a_slice, span, a + start * a_k, a_line, a_k, m - top, k - start, a_aligned);
        stage(b_slice, span, b + start * b_k, b_line, b_k, n - left, k - start, b_aligned);
        barrier(CLK_LOCAL_MEM_FENCE);
        for (int at = 0; at < DEPTH; ++at) {
            float columns[BLOCK];
            for (int j = 0; j < BLOCK; ++j)
                columns[j] = b_slice[at * span + j * side + x];
            for (int i = 0; i < BLOCK; ++i) {
                const float row = a_slice[at * span + i * side + y];
                for (int j = 0; j < BLOCK; ++j)
                    sums[i][j] += row * columns[j];
            }
        }
        barrier(CLK_LOCAL_MEM_FENCE);
    }

    for (int i = 0; i < BLOCK; ++i) {
        for (int j = 0; j < BLOCK; ++j) {
            const int row = top + i * side + y, column = left + j * side + x;
            if (row < m && column < n) {
                global STORED *place = dst + row * dst_row + column;
                float result = alpha * sums[i][j];
                // With beta 0, dst may hold anything.
                if (beta != 0.0f)
                    result += beta * load(place);
                if (bias)
                    result += load(bias + column);
                store(activate(result, activation, low, high, slope), place);
            }
        }
    }
}
