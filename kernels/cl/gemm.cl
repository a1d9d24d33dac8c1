// dst = activation(alpha * a @ b + beta * dst + bias). A work-group of side x side items computes a square tile from
// slices of its operands in local memory, `step` deep. Each item keeps 4 x 4 sums in registers.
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

// Fills slice[step][span] from an operand of which `lines` lines and `depth` places along k are left.
static void stage(local float *slice, int step, int span, global const STORED *src, int line_stride, int k_stride,
                  int lines, int depth, int aligned)
{
    const int item = get_local_id(0), items = get_local_size(0);
    // With these three joined by else, the code that PoCL 5.0 makes crashes.
    if (!aligned) {
        for (int i = item; i < span * step; i += items) {
            const int line = i % span, at = i / span;
            slice[i] = line < lines && at < depth ? load(src + line * line_stride + at * k_stride) : 0.0f;
        }
    }
    if (aligned && k_stride == 1) {
        for (int i = 4 * item; i < span * step; i += 4 * items) {
            const int line = i / step, at = i % step;
            const float4 four = load4(src + line * line_stride + at);
            local float *place = slice + at * span + line;
            place[0] = four.x;
            place[span] = four.y;
            place[2 * span] = four.z;
            place[3 * span] = four.w;
        }
    }
    if (aligned && k_stride != 1) {
        for (int i = 4 * item; i < span * step; i += 4 * items)
            vstore4(load4(src + i / span * k_stride + i % span), 0, slice + i);
    }
}

kernel void gemm(OPERAND(a), OPERAND(b), global STORED *dst, int dst_batch, int dst_row, int dst_offset, int m, int n,
                 int k, int share_b, int side, int step, float alpha, float beta, global const STORED *bias,
                 int activation, float low, float high, float slope, local float *a_slice, local float *b_slice)
{
    const int span = 4 * side;
    const int across = (n + span - 1) / span, down = (m + span - 1) / span;
    const int group = get_group_id(0), item = get_local_id(0);
    const int left = group % across * span, top = group / across % down * span;
    const int batch = group / across / down;
    const int x = item % side * 4, y = item / side * 4;
    a += a_offset + batch * a_batch + top * a_line;
    b += b_offset + batch / share_b * b_batch + left * b_line;
    dst += dst_offset + batch * dst_batch;

    float4 sums[4] = {(float4)0.0f, (float4)0.0f, (float4)0.0f, (float4)0.0f};
    for (int start = 0; start < k; start += step) {
        stage(a_slice, step, span, a + start * a_k, a_line, a_k, m - top, k - start, a_aligned);
        stage(b_slice, step, span, b + start * b_k, b_line, b_k, n - left, k - start, b_aligned);
        barrier(CLK_LOCAL_MEM_FENCE);
        for (int at = 0; at < step; ++at) {
            const float4 rows = vload4(0, a_slice + at * span + y), columns = vload4(0, b_slice + at * span + x);
            sums[0] += rows.x * columns;
            sums[1] += rows.y * columns;
            sums[2] += rows.z * columns;
            sums[3] += rows.w * columns;
        }
        barrier(CLK_LOCAL_MEM_FENCE);
    }

    const int row = top + y, column = left + x;
    for (int i = 0; i < min(m - row, 4); ++i) {
        float four[4];
        vstore4(alpha * sums[i], 0, four);
        for (int j = 0; j < min(n - column, 4); ++j) {
            global STORED *place = dst + (row + i) * dst_row + column + j;
            float result = four[j];
            // With beta 0, dst may hold anything.
            if (beta != 0.0f)
                result += beta * load(place);
            if (bias)
                result += load(bias + column + j);
            store(activate(result, activation, low, high, slope), place);
        }
    }
}
