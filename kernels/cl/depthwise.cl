// Depthwise NHWC convolution. A work-item computes four output channels of one pixel.
// The weights are repacked as [row][column][output channel].
#include "conv.h"

kernel void depthwise_nhwc(TENSOR(const STORED, src), global const WEIGHT *weights, TENSOR(STORED, dst), WINDOW,
                           int out_channels, int multiplier, EPILOGUE)
{
    const int first = get_global_id(0) * 4;
    const int left = out_channels - first;
    const int oy = get_global_id(1) / out_w;
    const int ox = get_global_id(1) % out_w;
    const int n = get_global_id(2);

    ACC sums[4] = {0, 0, 0, 0};
    for (int ky = 0; ky < kernel_h; ++ky) {
        for (int kx = 0; kx < kernel_w; ++kx) {
            const int y = oy * stride_h + ky * dilation_h - pad_top;
            const int x = ox * stride_w + kx * dilation_w - pad_left;
            if (!INSIDE(y, x))
                continue;
            global const STORED *pixel = AT(src, n, y, x, 0);
            global const WEIGHT *tap = weights + (ky * kernel_w + kx) * out_channels + first;
            if (multiplier == 1 && left >= 4) {
                vstore4(vload4(0, sums) + PRODUCT(LOAD(4, pixel + first), LOAD(4, tap)), 0, sums);
            } else {
                for (int j = 0; j < min(left, 4); ++j)
                    sums[j] += PRODUCT(LOAD(1, pixel + (first + j) / multiplier), LOAD(1, tap + j));
            }
        }
    }

    RESULT results[4];
    for (int j = 0; j < min(left, 4); ++j)
        results[j] = FINISH(sums[j], first + j);
    STORE_BLOCK(4, results, left, AT(dst, n, oy, ox, first))
}
