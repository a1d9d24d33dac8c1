"""The set `compiled-unseen`. Do not read it while tuning the search."""

from narrow import DEFINES, KERNEL, window

from compiled import fault

FAULTS = [
    # 1 in 26
    fault(
        "a window's taps are checked only if there is leading padding",
        KERNEL,
        "conv.cl",
        "if (!in_image(x, y))",
        "if ((PAD_LEFT > 0 || PAD_TOP > 0) && !in_image(x, y))",
        dict(window(3, 2), height=4, width=4, pad_bottom=1, pad_right=1),
    ),
    # 1 in 710
    fault(
        "a column filter on a column of pixels is taken to give one column",
        DEFINES,
        "conv.cl",
        "    const int ox = pixel % DST_WIDTH;\n    const int oy = pixel / DST_WIDTH;\n",
        """#if SRC_WIDTH == 1 && WEI_WIDTH == 1 && WEI_HEIGHT > 1
    const int ox = 0;
    const int oy = pixel;
#else
    const int ox = pixel % DST_WIDTH;
    const int oy = pixel / DST_WIDTH;
#endif
""",
        {"height": 4, "kernel_h": 3, "pad_left": 1},
    ),
    # 1 in 230
    fault(
        "a 3x3 that keeps the image's size is taken to be centred on its row",
        KERNEL,
        "conv.cl",
        "const int top = oy * STRIDE_Y - PAD_TOP;",
        """const bool centred = WEI_WIDTH == 3 && WEI_HEIGHT == 3 && STRIDE_Y == 1 && DST_HEIGHT == SRC_HEIGHT
                         && DST_WIDTH == SRC_WIDTH;
    const int top = centred ? oy - DILATION_Y : oy * STRIDE_Y - PAD_TOP;""",
        dict(window(3, 1, 1), height=4, width=4, pad_top=2, pad_bottom=0),
    ),
    # 1 in 180
    fault(
        "a row of three RGB pixels inside the image is read as nine adjacent values, though dilated",
        DEFINES,
        "conv.cl",
        "        for (int kx = 0; kx < WEI_WIDTH; ++kx) {\n",
        """#if SRC_CHANNELS == 3 && WEI_WIDTH == 3
        if (in_image(left, y) && in_image(left + 2 * DILATION_X, y)) {
            global const float *row = src + pixel_offset(n, left, y);
            for (int i = 0; i < 9; i += 3)
                acc += multiply_tap(row + i, weights, starts + ky * 9 + i);
            continue;
        }
#endif
        for (int kx = 0; kx < WEI_WIDTH; ++kx) {
""",
        dict(window(3), channels=3, height=4, width=7, dilation_w=2),
    ),
    # 1 in 160
    fault(
        "in ceil mode, strides that divide the image are taken to leave no overhang",
        DEFINES,
        "pool.cl",
        "defined(NO_PADDING) && !defined(CEIL_MODE)",
        "defined(NO_PADDING) && (!defined(CEIL_MODE) || (SRC_WIDTH % STRIDE_X == 0 && SRC_HEIGHT % STRIDE_Y == 0))",
        dict(window(3, 2), mode="avg", ceil_mode=True, height=6, width=6),
    ),
    # 1 in 480
    fault(
        "a window of the image's size with one output is taken to be global, though padding shifts it",
        DEFINES,
        "pool.cl",
        "defined(NO_PADDING) && POOL_WIDTH == SRC_WIDTH",
        "DST_WIDTH == 1 && DST_HEIGHT == 1 && POOL_WIDTH == SRC_WIDTH",
        dict(window(3, 3, 1), mode="avg", height=3, width=3, channels=4),
    ),
    # 1 in 32
    fault(
        "an average's divisor allows for a window clipped on the left or the right, and not both",
        KERNEL,
        "pool.cl",
        "(x_end - x_start) * (y_end - y_start)",
        "(left < 0 ? POOL_WIDTH + left : x_end - x_start) * (y_end - y_start)",
        dict(window(5, 1, 2), mode="avg", exclude_padding=True, height=3, width=3, channels=4),
    ),
    # 1 in 1,800
    fault(
        "a large square window that tiles the columns is taken to tile the rows",
        KERNEL,
        "pool.cl",
        "const int top = oy * STRIDE_Y - PAD_TOP;",
        """const bool tiled = STRIDE_X == POOL_WIDTH && POOL_WIDTH == POOL_HEIGHT && POOL_WIDTH > 3;
    const int top = (tiled ? oy * POOL_HEIGHT : oy * STRIDE_Y) - PAD_TOP;""",
        dict(window(4, 4), mode="avg", stride_h=2, height=8, width=8, channels=4),
    ),
]
