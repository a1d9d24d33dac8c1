// Transposed NHWC convolution, as a gather. A work-item computes four output channels of one pixel, from the taps
// that land on it.
#include "conv.h"

kernel void conv_transpose_nhwc(TENSOR(const STORED, src), TENSOR(const WEIGHT, weights), TENSOR(STORED, dst), WINDOW,
                                int channels, int kernels, EPILOGUE)
{
    // `channels` and `kernels` are those of one group.
    const int blocks = (kernels + 3) / 4;
    const int group = get_global_id(0) / blocks, in_group = get_global_id(0) % blocks * 4;
    const int first = group * kernels + in_group, count = min(kernels - in_group, 4);
    const int oy = get_global_id(1) / out_w, ox = get_global_id(1) % out_w;
    const int n = get_global_id(2);

    ACC sums[4] = {0};
    for (int ky = 0; ky < kernel_h; ++ky) {
        // The place in the input as it would be with stride - 1 gaps between its pixels.
        const int spread_y = oy + pad_top - ky * dilation_h, y = spread_y / stride_h;
        if (spread_y < 0 || spread_y % stride_h || y >= height)
            continue;
        for (int kx = 0; kx < kernel_w; ++kx) {
            const int spread_x = ox + pad_left - kx * dilation_w, x = spread_x / stride_w;
            if (spread_x < 0 || spread_x % stride_w || x >= width)
                continue;
            global const STORED *pixel = AT(src, n, y, x, group * channels);
            for (int j = 0; j < count; ++j) {
                global const WEIGHT *tap = AT(weights, first + j, ky, kx, 0);
                int c = 0;
                for (; c < channels / 4 * 4; c += 4)
                    DOT(4, LOAD(4, pixel + c), LOAD(4, tap + c), sums[j]);
                for (; c < channels; ++c)
                    DOT(1, LOAD(1, pixel + c), LOAD(1, tap + c), sums[j]);
            }
        }
    }

    for (int j = 0; j < count; ++j)
        STORE(1, FINISH(sums[j], first + j), AT(dst, n, oy, ox, first + j));
}
