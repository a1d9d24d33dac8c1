"""The set `true-build`: faults that show only in a build with the case's own constants."""

from dataclasses import replace

from narrow import DEFINES, LAUNCHER, window
from subjects import Subject

from compiled import FOLDER, fault

BUILD_ERRORS = [
    fault(
        "illegal width: a shallow pixel is loaded as one vector, also with 5 to 7 channels",
        DEFINES,
        "conv.cl",
        "    int c = 0;\n",
        """    int c = 0;
#if SRC_CHANNELS > 1 && SRC_CHANNELS <= 8
#define PASTE_(a, b) a##b
#define PASTE(a, b) PASTE_(a, b)
    float whole[8];
    PASTE(vstore, SRC_CHANNELS)(PASTE(vload, SRC_CHANNELS)(0, pixel), 0, whole);
    for (; c < SRC_CHANNELS; ++c) {
        const int4 at = taps + c;
        sum += whole[c] * (float4)(weights[at.s0], weights[at.s1], weights[at.s2], weights[at.s3]);
    }
#endif
""",
        {"channels": 5},
    ),
    Subject(
        "illegal width: the launcher picks a vector of six halves",
        "pool",
        (("targets.py", "(8, 4, 3, 2, 1)", "(8, 6, 4, 3, 2, 1)"),),
        folder=FOLDER,
        chosen=LAUNCHER,
        witness=({"dtype": "f16", "channels": 6},),
    ),
    fault(
        "#error: a wide, dilated filter is refused",
        DEFINES,
        "conv.cl",
        "#define FILTER_SIZE",
        """#if WEI_WIDTH > 7 && DILATION_X > 1
#error "Dilation is not supported for filters wider than 7"
#endif

#define FILTER_SIZE""",
        {"kernel_w": 9, "dilation_w": 2, "width": 17},
    ),
    fault(
        "#error: a check of the output's width forgets ceil mode where there is padding",
        DEFINES,
        "pool.cl",
        "#if VEC_SIZE > CHANNELS\n",
        """#if PAD_LEFT > 0 && DST_WIDTH != (SRC_WIDTH + PAD_LEFT + PAD_RIGHT - POOL_WIDTH) / STRIDE_X + 1
#error "DST_WIDTH does not match the window"
#endif

#if VEC_SIZE > CHANNELS
""",
        dict(window(3, 2, 1), ceil_mode=True, height=6, width=6),
    ),
]
# PoCL unrolls a short loop, and the overflow goes with the array. So the witnesses are long; Oclgrind needs less.
SMALL_ARRAYS = [
    fault(
        "small array: a table of a filter's rows is as long as the filter is wide",
        DEFINES,
        "conv.cl",
        "    for (int ky = 0; ky < WEI_HEIGHT; ++ky) {\n        const int y = top + ky * DILATION_Y;\n",
        """    int rows[WEI_WIDTH];
    for (int ky = 0; ky < WEI_HEIGHT; ++ky)
        rows[ky] = top + ky * DILATION_Y;
    for (int ky = 0; ky < WEI_HEIGHT; ++ky) {
        const int y = rows[ky];
""",
        {"kernel_h": 40, "kernel_w": 2, "height": 42, "width": 4, "channels": 3},
    ),
    fault(
        "small array: a window's row is gathered in an array as long as the window is tall",
        DEFINES,
        "pool.cl",
        "        for (int kx = 0; kx < POOL_WIDTH; ++kx)\n            acc = POOL_OP(acc, TAP(left + kx, top + ky));\n",
        """        ACC_TYPE row[POOL_HEIGHT];
        for (int kx = 0; kx < POOL_WIDTH; ++kx)
            row[kx] = TAP(left + kx, top + ky);
        for (int kx = 0; kx < POOL_WIDTH; ++kx)
            acc = POOL_OP(acc, row[kx]);
""",
        {"mode": "avg", "kernel_h": 2, "kernel_w": 40, "height": 4, "width": 42, "channels": 4},
    ),
]
FAULTS = [*(replace(each, breaks_build=True) for each in BUILD_ERRORS), *SMALL_ARRAYS]
