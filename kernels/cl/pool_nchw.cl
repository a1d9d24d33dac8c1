// NCHW pooling.
#include "pool.h"

#ifdef BORDERED

// A work-item computes four neighbouring columns, and checks no coordinate. So src has a border that holds
// every window of every lane, filled with a value that leaves the result as it is.
kernel void pool_nchw_bordered(TENSOR(const STORED, src), TENSOR(STORED, dst), WINDOW, int channels, POOLING)
{
    const int ox = get_global_id(0) * 4;
    const int oy = get_global_id(1);
    const int c = get_global_id(2) % channels;
    const int n = get_global_id(2) / channels;
    const int top = oy * stride_h - pad_top;
    const int left = ox * stride_w - pad_left;

    VEC(ACC, 4) total = START;
    for (int ky = 0; ky < kernel_h; ++ky) {
        for (int kx = 0; kx < kernel_w; ++kx) {
            global const STORED *p = AT(src, n, top + ky * dilation_h, left + kx * dilation_w, c);
            const VEC(ACC, 4) v = stride_w == 1 ? LOAD(4, p)
                : (VEC(ACC, 4))(LOAD(1, p), LOAD(1, p + stride_w), LOAD(1, p + 2 * stride_w), LOAD(1, p + 3 * stride_w));
            total = COMBINE(total, v);
        }
    }

    ACC lanes[4];
    RESULT results[4];
    vstore4(total, 0, lanes);
    for (int i = 0; i < 4; ++i)
        results[i] = FINISH(lanes[i], COUNT(top, left + i * stride_w));
    STORE_BLOCK(4, results, out_w - ox, AT(dst, n, oy, ox, c))
}

#else

// A work-item computes one element, from a tensor without a border.
kernel void pool_nchw(TENSOR(const STORED, src), TENSOR(STORED, dst), WINDOW, int channels, POOLING
#ifdef INDICES
                      , TENSOR(int, indices)
#endif
)
{
    const int ox = get_global_id(0);
    const int oy = get_global_id(1);
    const int c = get_global_id(2) % channels;
    const int n = get_global_id(2) / channels;
    const int top = oy * stride_h - pad_top;
    const int left = ox * stride_w - pad_left;

    ACC total = START;
    int place = 0;
    for (int y = top; y < min(top + kernel_h * dilation_h, height); y += dilation_h) {
        for (int x = left; x < min(left + kernel_w * dilation_w, width); x += dilation_w) {
            if (y < 0 || x < 0)
                continue;
            const ACC v = REAL(LOAD(1, AT(src, n, y, x, c)));
            place = v > total ? y * width + x : place;
            total = COMBINE(total, v);
        }
    }
    const RESULT result = FINISH(total, COUNT(top, left));
    STORE(1, result, AT(dst, n, oy, ox, c));
#ifdef INDICES
    *AT(indices, n, oy, ox, c) = place;
#endif
}

#endif
