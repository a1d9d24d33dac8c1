// 9x9 NHWC convolution. A work-item computes two neighbouring columns of one output channel, four input
// channels at a time. The channel axes of src and weights are padded with zeros to a multiple of four.
#include "conv.h"

kernel void conv_9x9_nhwc(TENSOR(const float, src), TENSOR(const float, weights), TENSOR(float, dst), WINDOW,
                          int channels, EPILOGUE)
{
    const int k = get_global_id(0);
    const int ox = get_global_id(1) * 2;
    const int oy = get_global_id(2) % out_h;
    const int n = get_global_id(2) / out_h;
    global const float *image = AT(src, n, 0, 0, 0);
    global const float *filter = AT(weights, k, 0, 0, 0);
    const int top = oy * stride_h - pad_top;
    const int left = ox * stride_w - pad_left;

    float4 sums[2] = {0.0f, 0.0f};
    for (int ky = max(0, -top); ky < min(9, height - top); ++ky) {
        for (int c = 0; c < channels; c += 4) {
            for (int kx = 0; kx < 9; ++kx) {
                const float4 w = vload4(0, filter + ky * weights_y + kx * weights_x + c);
                for (int i = 0; i < 2; ++i) {
                    const int x = left + i * stride_w + kx;
                    if (x >= 0 && x < width)
                        sums[i] = fma(vload4(0, image + (top + ky) * src_y + x * src_x + c), w, sums[i]);
                }
            }
        }
    }

    *AT(dst, n, oy, ox, k) = FINISH(SUM4(sums[0]), k);
    if (ox + 1 < out_w)
        *AT(dst, n, oy, ox + 1, k) = FINISH(SUM4(sums[1]), k);
}
