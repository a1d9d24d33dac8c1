// Direct NCHW convolution. A work-item computes four neighbouring columns of one output channel.
#include "conv.h"

kernel void conv_nchw(TENSOR(const STORED, src), TENSOR(const WEIGHT, weights), TENSOR(STORED, dst), WINDOW,
                      int channels, int kernels, int out_channels, EPILOGUE)
{
    // `channels` and `kernels` are those of one group.
    const int ox = get_global_id(0) * 4;
    const int oy = get_global_id(1);
    const int k = get_global_id(2) % out_channels;
    const int n = get_global_id(2) / out_channels;
    const int first_channel = k / kernels * channels;

    VEC(ACC, 4) whole = 0;
    ACC ragged[4] = {0, 0, 0, 0};
    for (int c = 0; c < channels; ++c) {
        for (int ky = 0; ky < kernel_h; ++ky) {
            const int y = oy * stride_h + ky * dilation_h - pad_top;
            if (y < 0 || y >= height)
                continue;
            global const STORED *row = AT(src, n, y, 0, first_channel + c);
            for (int kx = 0; kx < kernel_w; ++kx) {
                const ACC w = LOAD(1, AT(weights, k, ky, kx, c));
                const int x = ox * stride_w + kx * dilation_w - pad_left;
                if (stride_w == 1 && x >= 0 && x + 4 <= width) {
                    whole += PRODUCT(LOAD(4, row + x), w);
                    continue;
                }
                for (int i = 0; i < 4; ++i) {
                    const int column = x + i * stride_w;
                    if (column >= 0 && column < width)
                        ragged[i] += PRODUCT(LOAD(1, row + column), w);
                }
            }
        }
    }

    vstore4(whole + vload4(0, ragged), 0, ragged);
    RESULT results[4];
    for (int i = 0; i < 4; ++i)
        results[i] = FINISH(ragged[i], k);
    STORE_BLOCK(4, results, out_w - ox, AT(dst, n, oy, ox, k))
}
