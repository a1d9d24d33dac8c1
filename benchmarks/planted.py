"""A planted fault for each kind that public bug reports show, and more kinds in two plain kernels."""

from subjects import Subject

from kerneldiff.targets.defects import every_defect


def fault(name: str, target: str, file: str, *texts: str) -> Subject:
    """`texts` alternate between old and new."""
    return Subject(
        name, target, tuple((file, old, new) for old, new in zip(texts[::2], texts[1::2], strict=True))
    )


def conv(name: str, *texts: str) -> Subject:
    return fault(name, "conv2d", "conv2d.cl", *texts)


def pool(name: str, *texts: str) -> Subject:
    return fault(name, "pool2d", "pool2d.cl", *texts)


OPERATOR_DEFECTS = [
    Subject(f"{defect.name} {defect.summary}", defect.target.name, (), patch=defect.patch)
    for defect in every_defect().values()
    if defect.by_name
]
REPORTED = [
    fault("one axis past 65,536", "conv_nchw", "cl/conv_nchw.cl", "const int k =", "const ushort k ="),
    fault(
        "only at 217x217",
        "pool_nchw",
        "cl/pool_nchw.cl",
        "STORE_BLOCK(4, results, out_w - ox,",
        "STORE_BLOCK(4, results, out_w - ox - (height == 217 && width == 217),",
    ),
    fault(
        "a real network's layer",
        "conv_nhwc",
        "cl/conv_nhwc.cl",
        "tap < kernel_h * kernel_w;",
        "tap < kernel_h * kernel_w - (height >= 112 && width >= 112 && channels >= 32 && kernel_w == 3);",
    ),
    fault(
        "a full block and a remainder",
        "conv_nhwc",
        "cl/conv_nhwc.cl",
        "int left = channels - c;",
        "int left = K0 == 16 ? (channels - c) & 2 : channels - c;",
    ),
    fault(
        "narrower than one block",
        "conv_nchw",
        "cl/conv_nchw.cl",
        "x >= 0 && x + 4 <= width",
        "x >= 0 && x + 4 <= max(width, 4)",
    ),
    fault(
        "no bias with a fused activation",
        "conv_nhwc",
        "cl/conv.h",
        "(ACC)0), activation,",
        "(ACC)0), bias ? activation : NO_ACTIVATION,",
    ),
    fault(
        "pads 0 before and 1 after",
        "conv_nchw",
        "arguments.py",
        "case.pad_top, case.pad_left)",
        "case.pad_top or int(case.pad_bottom == 1), case.pad_left)",
    ),
    fault(
        "a 3x3 fast path that ignores dilation",
        "conv_depthwise",
        "cl/depthwise.cl",
        "    ACC sums[4]",
        "    if (kernel_h == 3 && kernel_w == 3 && multiplier == 1)\n        dilation_h = dilation_w = 1;\n    ACC sums[4]",
    ),
    fault(
        "dilation with a leading pad", "pool_layer", "cl/pool_nchw.cl", "int y = top;", "int y = max(top, 0);"
    ),
    fault(
        "a discarded read outside",
        "conv_nhwc",
        "cl/conv_nhwc.cl",
        "first + min(j, kernels_left - 1);",
        "first + (n > 0 ? j : min(j, kernels_left - 1));",
    ),
    fault(
        "rubbish in unused lanes",
        "conv_9x9",
        "convolution.py",
        '{"C": (0, spare)}, fill=0',
        '{"C": (0, spare)}',
    ),
    fault(
        "pitch ignored",
        "pool_nhwc",
        "cl/pool_nhwc.cl",
        "AT(src, n, y, x, c)",
        "AT(src, n, y, 0, c) + x * channels",
    ),
    fault(
        "base offset ignored",
        "conv_depthwise",
        "cl/depthwise.cl",
        "AT(src, n, y, x, 0)",
        "AT(src, n, y, x, 0) - src_offset",
    ),
    fault(
        "state kept between calls",
        "conv_nchw",
        "convolution.py",
        "VECTOR_WIDTHS = (",
        "LAST = {}\nVECTOR_WIDTHS = (",
        "    sizes = (case.channels // case.groups,",
        "    if LAST.get('width') == 1 and case.width > 4:\n        grid = (1, *grid[1:])\n"
        "    LAST['width'] = case.width\n    sizes = (case.channels // case.groups,",
    ),
    fault(
        "NaN into max pooling",
        "pool_nhwc",
        "cl/pool.h",
        "(v) > (total) ? (v) : (total)",
        "(total) >= (v) ? (total) : (v)",
    ),
    fault(
        "a long f16 sum",
        "pool_nhwc",
        "cl/pool_nhwc.cl",
        "            total = COMBINE(total, v);\n",
        "            total = COMBINE(total, v);\n#ifdef HALF_STORAGE\n            ushort4 narrow;\n"
        "            if (kernel_h * kernel_w >= 4096) {\n                vstore_half4(total, 0, (half *)&narrow);\n"
        "                total = vload_half4(0, (half *)&narrow);\n            }\n#endif\n",
    ),
    fault(
        "quantised padding counted as a raw zero",
        "pool_quantised",
        "cl/pool_nhwc.cl",
        "            if (!INSIDE(y, x))\n",
        "#ifdef POOL_AVG\n"
        "            if (!INSIDE(y, x) && !exclude_padding && y < height + pad_bottom && x < width + pad_right)\n"
        "                total += REAL(0);\n#endif\n            if (!INSIDE(y, x))\n",
    ),
]

CONV_STORE = "dst[((n * out_h + oy) * out_w + ox) * kernels + k] = sum;"
FURTHER = [
    conv("an 8-bit channel counter", "pixel[c] * tap[c]", "pixel[(uchar)c] * tap[c]"),
    conv(
        "a 16-bit input offset",
        "src + ((n * height + y) * width + x) * channels",
        "src + (ushort)(((n * height + y) * width + x) * channels)",
    ),
    conv(
        "a 16-bit weight offset",
        "weights + ((k * kernel_h + ky) * kernel_w + kx) * channels",
        "weights + (ushort)(((k * kernel_h + ky) * kernel_w + kx) * channels)",
    ),
    conv("a signed 8-bit batch", "const int n =", "const char n ="),
    conv(
        "division by a float reciprocal",
        "oy = get_global_id(1) / out_w,",
        "oy = get_global_id(1) * (1.0f / out_w),",
    ),
    conv("a window capped at 11", "kx < kernel_w;", "kx < min(kernel_w, 11);"),
    conv(
        "a depth capped at 4,096",
        "c < channels;",
        "c < channels && (ky * kernel_w + kx) * channels + c < 4096;",
    ),
    conv("only at 96 channels", "c < channels;", "c < channels - (channels == 96);"),
    conv(
        "a 1x1 fast path that ignores padding",
        "    float sum =",
        "    if (kernel_h == 1 && kernel_w == 1 && channels % 8 == 0)\n        pad_top = 0;\n    float sum =",
    ),
    conv("wide in both channel axes", "c < channels;", "c < channels - (channels > 32 && kernels > 32);"),
    conv(
        "small products dropped",
        "sum += pixel[c] * tap[c];",
        "sum += fabs(pixel[c]) > 1e-6f ? pixel[c] * tap[c] : 0;",
    ),
    conv(
        "results clamped to f16's range",
        CONV_STORE,
        CONV_STORE.replace("= sum", "= clamp(sum, -65504.0f, 65504.0f)"),
    ),
    conv(
        "inputs cut to 16 bits of significand",
        "pixel[c] * tap[c]",
        "as_float(as_uint(pixel[c]) & ~0xFFu) * tap[c]",
    ),
    conv("a zero result is not stored", CONV_STORE, f"if (sum != 0) {CONV_STORE}"),
    conv("the output is added to", CONV_STORE, CONV_STORE.replace("= sum", "+= sum")),
    conv(
        "a write past the end",
        CONV_STORE,
        f"{CONV_STORE}\n    if (kernels % 4 == 3 && k == kernels - 1 && n == 2 && n == get_global_size(2) - 1"
        " && get_global_id(1) == get_global_size(1) - 1)\n        dst[(n + 1) * out_h * out_w * kernels] = 0;",
    ),
    pool("a maximum that starts at zero", "largest = -INFINITY", "largest = 0"),
    pool("a maximum that starts at -1e30", "largest = -INFINITY", "largest = -1e30f"),
    pool("an 8-bit count", "int count", "uchar count"),
    pool("a 16-bit count", "int count", "ushort count"),
    pool("a 16-bit column", "ox * stride_w - pad_left", "(short)(ox * stride_w - pad_left)"),
    pool("a stride above the window", "left = ox * stride_w", "left = ox * min(stride_w, kernel_w + 2)"),
    pool(
        "a global fast path",
        "    int count = 0;",
        "    int count = out_h == 1 && out_w == 1 && kernel_h == height && kernel_w == width"
        " && width >= 7 && height >= 7 && channels > 8;",
    ),
    pool(
        "a read before the start",
        "    int count = 0;",
        "    int count = 0;\n    if (top < 0 && channels > 1)\n        (void)((volatile global const float *)src)[c - 1];",
    ),
]
