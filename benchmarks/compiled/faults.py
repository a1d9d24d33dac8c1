"""The set `compiled-faults`: edits that need a particular combination of shape numbers."""

from narrow import DEFINES, KERNEL, window

from compiled import fault

FAULTS = [
    # 1 in 20
    fault(
        "a pointwise convolution checks only for leading padding",
        DEFINES,
        "conv.cl",
        "if (in_image(left, top))",
        "if (left >= 0 && top >= 0)",
        {"height": 3, "width": 3, "pad_right": 1},
    ),
    # 1 in 120
    fault(
        "a deep pixel goes eight channels at a time, and drops a last group of four",
        DEFINES,
        "conv.cl",
        "#if SRC_CHANNELS >= 4\n",
        """#if SRC_CHANNELS > 16 && SRC_CHANNELS % 4 == 0
    for (; c <= SRC_CHANNELS - 8; c += 8) {
        const float8 values = vload8(0, pixel + c);
#define PRODUCTS(tap) (values.lo * vload4(0, weights + (tap) + c) + values.hi * vload4(1, weights + (tap) + c))
        sum += (float4)(sum_lanes(PRODUCTS(taps.s0)), sum_lanes(PRODUCTS(taps.s1)),
                        sum_lanes(PRODUCTS(taps.s2)), sum_lanes(PRODUCTS(taps.s3)));
    }
#elif SRC_CHANNELS >= 4
""",
        {"channels": 20},
    ),
    # 1 in 240
    fault(
        "a tap's offset in its filter is held in 16 bits",
        KERNEL,
        "conv.cl",
        "const int tap =",
        "const short tap =",
        dict(window(7), height=7, width=7, channels=700),
    ),
    # 1 in 1,500
    fault(
        "a pointwise convolution that keeps the image's size is taken to have no stride",
        KERNEL,
        "conv.cl",
        "        acc = multiply_tap(src + pixel_offset(n, left, top), weights, starts);\n",
        """    {
        const bool same_size = DST_WIDTH == SRC_WIDTH && DST_HEIGHT == SRC_HEIGHT;
        const int at = same_size ? pixel_offset(n, ox, oy) : pixel_offset(n, left, top);
        acc = multiply_tap(src + at, weights, starts);
    }
""",
        {"width": 4, "stride_w": 2, "pad_left": 2, "pad_right": 2},
    ),
    # 1 in 50
    fault(
        "any unpadded pooling with one output pixel is taken to be global",
        DEFINES,
        "pool.cl",
        "POOL_WIDTH == SRC_WIDTH && POOL_HEIGHT == SRC_HEIGHT",
        "DST_WIDTH == 1 && DST_HEIGHT == 1",
        dict(window(2, 2), mode="avg", height=3, width=3, channels=4),
    ),
    # 1 in 100
    fault(
        "a partial store of six lanes takes its last two from one lane too far",
        DEFINES,
        "helpers.h",
        "(value).s45,",
        "(value).s56,",
        {"dtype": "f16", "channels": 14, "height": 2, "width": 2},
    ),
    # 1 in 330
    fault(
        "an output height that is a multiple of eight is taken to be a power of two",
        KERNEL,
        "pool.cl",
        "(int)get_global_id(2) % DST_HEIGHT;",
        "DST_HEIGHT % 8 == 0 ? (int)get_global_id(2) & (DST_HEIGHT - 1) : (int)get_global_id(2) % DST_HEIGHT;",
        {"batch": 2, "height": 24},
    ),
    # 1 in 590
    fault(
        "an unpadded average counts its taps in eight bits",
        DEFINES,
        "pool.cl",
        "const int count = POOL_WIDTH * POOL_HEIGHT;",
        "const uchar count = POOL_WIDTH * POOL_HEIGHT;",
        dict(window(17), mode="avg", height=18, width=18),
    ),
]
