// NHWC pooling. A work-item computes four channels of one output pixel.
#include "pool.h"

static VEC(ACC, 4) load_channels(global const STORED *p, int left)
{
    if (left >= 4)
        return LOAD(4, p);
    ACC lanes[4] = {0, 0, 0, 0};
    for (int j = 0; j < left; ++j)
        lanes[j] = LOAD(1, p + j);
    return vload4(0, lanes);
}

#define LOCATE                                    \
    const int c = get_global_id(0) * 4;           \
    const int oy = get_global_id(1) / out_w;      \
    const int ox = get_global_id(1) % out_w;      \
    const int n = get_global_id(2);               \
    const int top = oy * stride_h - pad_top;      \
    const int left = ox * stride_w - pad_left;

#define STORE_CHANNELS(total)                                       \
    ACC lanes[4];                                                   \
    RESULT results[4];                                              \
    vstore4(total, 0, lanes);                                       \
    for (int j = 0; j < 4; ++j)                                     \
        results[j] = FINISH(lanes[j], COUNT(top, left));            \
    STORE_BLOCK(4, results, channels - c, AT(dst, n, oy, ox, c))

#ifndef TWO_BY_TWO

kernel void pool_nhwc(TENSOR(const STORED, src), TENSOR(STORED, dst), WINDOW, int channels, POOLING
#ifdef INDICES
                      , TENSOR(int, indices)
#endif
)
{
    LOCATE
    VEC(ACC, 4) total = START;
    int4 place = 0;
    for (int ky = 0; ky < kernel_h; ++ky) {
        for (int kx = 0; kx < kernel_w; ++kx) {
            const int y = top + ky * dilation_h;
            const int x = left + kx * dilation_w;
            if (!INSIDE(y, x))
                continue;
            const VEC(ACC, 4) v = REAL(load_channels(AT(src, n, y, x, c), channels - c));
            place = select(place, (int4)(y * width + x), convert_int4(v > total));
            total = COMBINE(total, v);
        }
    }
    STORE_CHANNELS(total)
#ifdef INDICES
    int places[4];
    vstore4(place, 0, places);
    for (int j = 0; j < min(channels - c, 4); ++j)
        *AT(indices, n, oy, ox, c + j) = places[j];
#endif
}

#else

// Loads without branches: coordinates are clamped to the image, and a clamped element is then discarded.
kernel void pool_2x2_nhwc(TENSOR(const STORED, src), TENSOR(STORED, dst), WINDOW, int channels, POOLING)
{
    LOCATE
    VEC(ACC, 4) total = START;
    for (int tap = 0; tap < 4; ++tap) {
        const int y = top + tap / 2;
        const int x = left + tap % 2;
        global const STORED *pixel = AT(src, n, clamp(y, 0, height - 1), clamp(x, 0, width - 1), c);
        const VEC(ACC, 4) v = REAL(load_channels(pixel, channels - c));
        total = INSIDE(y, x) ? COMBINE(total, v) : total;
    }
    STORE_CHANNELS(total)
}

#endif
