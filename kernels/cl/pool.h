// What the pooling kernels share. One of POOL_MAX, POOL_AVG and POOL_L2 is defined.
#pragma once
#include "types.h"

#ifdef QUANTISED
#define LOWEST INT_MIN
#define REAL(v) ((v) - src_zero)
#define POOLING int pad_bottom, int pad_right, int exclude_padding, int src_zero, int dst_zero, float rescale
#define ROUNDED(y) PASTE(PASTE(convert_, QUANTISED), _sat)(round((y) * rescale) + dst_zero)
#else
#define LOWEST (-INFINITY)
#define REAL(v) (v)
#define POOLING int pad_bottom, int pad_right, int exclude_padding
#define ROUNDED(y) (y)
#endif

#if defined(POOL_MAX)
#define START ((ACC)LOWEST)
#define COMBINE(total, v) ((v) > (total) ? (v) : (total))
#define FINISH(total, count) ROUNDED((float)(total))
#elif defined(POOL_AVG)
#define START ((ACC)0)
#define COMBINE(total, v) ((total) + (v))
#define FINISH(total, count) ROUNDED((float)(total) / (count))
#else
#define START ((ACC)0)
#define COMBINE(total, v) ((total) + (v) * (v))
#define FINISH(total, count) ROUNDED(sqrt((float)(total) / (count)))
#endif

// The taps of a window along one axis that count towards its mean.
static int counted(int start, int taps, int dilation, int length, int pad_after, int exclude_padding)
{
    const int end = exclude_padding ? length : length + pad_after;
    const int skipped = exclude_padding && start < 0 ? (dilation - 1 - start) / dilation : 0;
    return min(taps, (end - start + dilation - 1) / dilation) - skipped;
}

#define COUNT(top, left)                                                         \
    (counted(top, kernel_h, dilation_h, height, pad_bottom, exclude_padding) *   \
     counted(left, kernel_w, dilation_w, width, pad_right, exclude_padding))
