// Softmax or its logarithm, with a work-group for each row. dst may be src: an item writes only what it alone reads.
#include "floats.h"
#include "reduce.h"

// A pointer, the strides of the outer axis and along a row, and an offset. The inner axis is contiguous.
#define ROWS(type, t) global type *t, int t##_outer, int t##_step, int t##_offset
#define LOGIT(i) (scale * load(src + (i) * src_step) + (mask ? load(mask + (i) * mask_step) : 0.0f))

kernel void softmax(ROWS(const STORED, src), ROWS(const STORED, mask), ROWS(STORED, dst), int length, int inner,
                    float scale, int logarithm, local float *partial)
{
    const int lane = get_local_id(0), lanes = get_local_size(0);
    const int row = get_group_id(0), outer = row / inner, column = row % inner;
    src += src_offset + outer * src_outer + column;
    dst += dst_offset + outer * dst_outer + column;
    if (mask)
        mask += mask_offset + outer * mask_outer + column;

    float largest = -INFINITY;
    for (int i = lane; i < length; i += lanes)
        largest = fmax(largest, LOGIT(i));
    largest = reduce(MAXIMUM, largest, partial);

    // A row that the mask hides completely has no distribution. All its probabilities are 0.
    const bool hidden = largest == -INFINITY;
    const float base = hidden ? 0.0f : largest;
    float total = 0.0f;
    for (int i = lane; i < length; i += lanes)
        total += exp(LOGIT(i) - base);
    total = reduce(SUM, total, partial);

    const float divisor = hidden ? 1.0f : total;
    const float log_divisor = log(divisor), reciprocal = 1.0f / divisor;
    for (int i = lane; i < length; i += lanes) {
        const float shifted = LOGIT(i) - base;
        store(logarithm ? shifted - log_divisor : exp(shifted) * reciprocal, dst + i * dst_step);
    }
}
