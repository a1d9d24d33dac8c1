// Max and average pooling, NHWC. A work-item computes VEC_SIZE channels of one pixel.
//
// Grid: (blocks of channels, output columns, output rows times batch).
// Types: DATA_TYPE (float or half), VEC_SIZE (1, 2, 3, 4 or 8), VEC_SIZE_LEFTOVER (CHANNELS % VEC_SIZE).
// Shapes: BATCH, CHANNELS, SRC_WIDTH, SRC_HEIGHT, DST_WIDTH, DST_HEIGHT, POOL_WIDTH, POOL_HEIGHT,
//         STRIDE_X, STRIDE_Y, PAD_LEFT, PAD_RIGHT, PAD_TOP, PAD_BOTTOM.
// Options: POOL_MAX or POOL_AVG, EXCLUDE_PADDING, CEIL_MODE.

#include "helpers.h"

#if defined(DATA_TYPE) && defined(VEC_SIZE) && defined(VEC_SIZE_LEFTOVER) && defined(BATCH) && defined(CHANNELS)
#if defined(SRC_WIDTH) && defined(SRC_HEIGHT) && defined(DST_WIDTH) && defined(DST_HEIGHT)
#if defined(POOL_WIDTH) && defined(POOL_HEIGHT) && defined(STRIDE_X) && defined(STRIDE_Y)

#if VEC_SIZE > CHANNELS
#error "A vector must fit in a pixel"
#endif

#if PAD_LEFT == 0 && PAD_RIGHT == 0 && PAD_TOP == 0 && PAD_BOTTOM == 0
#define NO_PADDING
#endif

#if defined(NO_PADDING) && POOL_WIDTH == SRC_WIDTH && POOL_HEIGHT == SRC_HEIGHT
#define GLOBAL_POOLING
#endif

#if defined(NO_PADDING) && !defined(CEIL_MODE)
#define WHOLE_WINDOWS
#endif

#if defined(POOL_MAX)
#define INITIAL_VALUE (-INFINITY)
#define POOL_OP(a, b) fmax(a, b)
#else
#define INITIAL_VALUE 0.0f
#define POOL_OP(a, b) ((a) + (b))
#endif

#define ACC_TYPE VECTOR(float, VEC_SIZE)
#define TAP(x, y) LOAD(DATA_TYPE, VEC_SIZE, image + ((y) * SRC_WIDTH + (x)) * CHANNELS)

kernel void pool_nhwc(global const DATA_TYPE *src, global DATA_TYPE *dst)
{
    const int block = get_global_id(0);
    const int channel = BLOCK_START(block, VEC_SIZE, VEC_SIZE_LEFTOVER);
    const int ox = get_global_id(1);
#if BATCH != 1
    const int oy = (int)get_global_id(2) % DST_HEIGHT;
    const int n = (int)get_global_id(2) / DST_HEIGHT;
#else
    const int oy = get_global_id(2);
    const int n = 0;
#endif

    global const DATA_TYPE *image = src + n * SRC_HEIGHT * SRC_WIDTH * CHANNELS + channel;
    const int left = ox * STRIDE_X - PAD_LEFT;
    const int top = oy * STRIDE_Y - PAD_TOP;
    ACC_TYPE acc = INITIAL_VALUE;

#if defined(GLOBAL_POOLING)
    const int count = SRC_WIDTH * SRC_HEIGHT;
    for (int i = 0; i < count; ++i)
        acc = POOL_OP(acc, LOAD(DATA_TYPE, VEC_SIZE, image + i * CHANNELS));
#elif defined(WHOLE_WINDOWS) && POOL_WIDTH == 2 && POOL_HEIGHT == 2
    const int count = 4;
    const ACC_TYPE upper = POOL_OP(TAP(left, top), TAP(left + 1, top));
    const ACC_TYPE lower = POOL_OP(TAP(left, top + 1), TAP(left + 1, top + 1));
    acc = POOL_OP(upper, lower);
#elif defined(WHOLE_WINDOWS)
    const int count = POOL_WIDTH * POOL_HEIGHT;
    for (int ky = 0; ky < POOL_HEIGHT; ++ky) {
#if POOL_WIDTH == 3
        acc = POOL_OP(acc, TAP(left, top + ky));
        acc = POOL_OP(acc, POOL_OP(TAP(left + 1, top + ky), TAP(left + 2, top + ky)));
#else
        for (int kx = 0; kx < POOL_WIDTH; ++kx)
            acc = POOL_OP(acc, TAP(left + kx, top + ky));
#endif
    }
#else
    const int x_start = max(left, 0);
    const int y_start = max(top, 0);
    const int x_end = min(left + POOL_WIDTH, SRC_WIDTH);
    const int y_end = min(top + POOL_HEIGHT, SRC_HEIGHT);
#if defined(EXCLUDE_PADDING)
    const int count = (x_end - x_start) * (y_end - y_start);
#elif defined(CEIL_MODE)
    // Padding counts, but what overhangs it does not.
    const int columns = min(POOL_WIDTH, SRC_WIDTH + PAD_RIGHT - left);
    const int rows = min(POOL_HEIGHT, SRC_HEIGHT + PAD_BOTTOM - top);
    const int count = columns * rows;
#else
    const int count = POOL_HEIGHT * POOL_WIDTH;
#endif
    for (int y = y_start; y < y_end; ++y)
        for (int x = x_start; x < x_end; ++x)
            acc = POOL_OP(acc, TAP(x, y));
#endif

#if defined(POOL_AVG)
    acc = acc / (float)count;
#endif

    global DATA_TYPE *out = dst + ((n * DST_HEIGHT + oy) * DST_WIDTH + ox) * CHANNELS + channel;
    STORE_BLOCK(DATA_TYPE, VEC_SIZE, VEC_SIZE_LEFTOVER, block, acc, out)
}

#endif
#endif
#endif
