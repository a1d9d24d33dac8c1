// Direct NHWC convolution. A work-item computes M0 pixels by N0 output channels, K0 input channels at a time.
#include "conv.h"

// Adds `n` input channels, from channel c on, to the whole tile.
#define ACCUMULATE(n, c)                                                          \
    for (int j = 0; j < N0; ++j) {                                                \
        const int filter = first + min(j, kernels_left - 1);                      \
        const VEC(ACC, n) w = LOAD(n, AT(weights, filter, ky, kx, c));            \
        for (int i = 0; i < M0; ++i) {                                            \
            if (inside[i]) {                                                      \
                const VEC(ACC, n) v = LOAD(n, src + pixel[i] + c);                \
                DOT(n, v, w, tile[i][j]);                                         \
            }                                                                     \
        }                                                                         \
    }

kernel void conv_nhwc_tiled(TENSOR(const STORED, src), TENSOR(const WEIGHT, weights), TENSOR(STORED, dst), WINDOW,
                            int channels, int kernels, EPILOGUE)
{
    // `channels` and `kernels` are those of one group.
    const int blocks = (kernels + N0 - 1) / N0;
    const int group = get_global_id(0) / blocks;
    const int in_group = get_global_id(0) % blocks * N0;
    const int first = group * kernels + in_group;
    const int kernels_left = kernels - in_group;
    const int position = get_global_id(1) * M0;
    const int pixels_left = out_h * out_w - position;
    const int n = get_global_id(2);

    ACC tile[M0][N0];
    int oy[M0], ox[M0];
    for (int i = 0; i < M0; ++i) {
        oy[i] = (position + i) / out_w;
        ox[i] = (position + i) % out_w;
        for (int j = 0; j < N0; ++j)
            tile[i][j] = 0;
    }

    for (int tap = 0; tap < kernel_h * kernel_w; ++tap) {
        const int ky = tap / kernel_w;
        const int kx = tap % kernel_w;
        bool inside[M0];
        int pixel[M0];
        for (int i = 0; i < M0; ++i) {
            const int y = oy[i] * stride_h + ky * dilation_h - pad_top;
            const int x = ox[i] * stride_w + kx * dilation_w - pad_left;
            inside[i] = INSIDE(y, x);
            pixel[i] = inside[i] ? AT(src, n, y, x, group * channels) - src : 0;
        }

        int c = 0;
        for (; c + K0 <= channels; c += K0)
            ACCUMULATE(K0, c)
#ifdef LEFTOVER
#if K0 == 16
        for (; c + 4 <= channels; c += 4)
            ACCUMULATE(4, c)
#endif
        for (int left = channels - c; left > 0; --left, ++c)
            ACCUMULATE(1, c)
#endif
    }

    for (int i = 0; i < min(M0, pixels_left); ++i) {
        RESULT results[N0] = {0};  // without this, PoCL 3.1 mixes up the lanes on AVX-512
        for (int j = 0; j < min(N0, kernels_left); ++j)
            results[j] = FINISH(tile[i][j], first + j);
        STORE_BLOCK(N0, results, kernels_left, AT(dst, n, oy[i], ox[i], first))
    }
}
