// Direct convolution: f32, NHWC, with OHWI weights. A work-item computes four output channels of one pixel.
//
// Grid: (blocks of four output channels, output pixels, batch).
// Shapes: SRC_WIDTH, SRC_HEIGHT, SRC_CHANNELS, DST_WIDTH, DST_HEIGHT, DST_CHANNELS, WEI_WIDTH, WEI_HEIGHT,
//         STRIDE_X, STRIDE_Y, PAD_LEFT, PAD_TOP, DILATION_X, DILATION_Y.
// Option: HAS_BIAS.

#define FILTER_SIZE (WEI_HEIGHT * WEI_WIDTH * SRC_CHANNELS)

bool in_image(int x, int y)
{
    return x >= 0 && x < SRC_WIDTH && y >= 0 && y < SRC_HEIGHT;
}

int pixel_offset(int n, int x, int y)
{
    return ((n * SRC_HEIGHT + y) * SRC_WIDTH + x) * SRC_CHANNELS;
}

float sum_lanes(float4 v)
{
    return (v.s0 + v.s1) + (v.s2 + v.s3);
}

// One pixel times one tap of four filters, which start at `taps`.
float4 multiply_tap(global const float *pixel, global const float *weights, int4 taps)
{
    float4 sum = 0.0f;
    int c = 0;
#if SRC_CHANNELS >= 4
    for (; c <= SRC_CHANNELS - 4; c += 4) {
        const float4 values = vload4(0, pixel + c);
        sum.s0 += sum_lanes(values * vload4(0, weights + taps.s0 + c));
        sum.s1 += sum_lanes(values * vload4(0, weights + taps.s1 + c));
        sum.s2 += sum_lanes(values * vload4(0, weights + taps.s2 + c));
        sum.s3 += sum_lanes(values * vload4(0, weights + taps.s3 + c));
    }
#endif
#if SRC_CHANNELS % 4 != 0
    for (; c < SRC_CHANNELS; ++c) {
        const int4 at = taps + c;
        sum += pixel[c] * (float4)(weights[at.s0], weights[at.s1], weights[at.s2], weights[at.s3]);
    }
#endif
    return sum;
}

kernel void conv_nhwc(global const float *src, global const float *weights,
#ifdef HAS_BIAS
                      global const float *bias,
#endif
                      global float *dst)
{
    const int first = (int)get_global_id(0) * 4;
    const int pixel = get_global_id(1);
    const int n = get_global_id(2);
    const int ox = pixel % DST_WIDTH;
    const int oy = pixel / DST_WIDTH;
    const int left = ox * STRIDE_X - PAD_LEFT;
    const int top = oy * STRIDE_Y - PAD_TOP;

#if DST_CHANNELS % 4 == 0
    const int4 filters = first + (int4)(0, 1, 2, 3);
#else
    // Lanes past the end repeat the last filter, and are not stored.
    const int4 filters = min(first + (int4)(0, 1, 2, 3), (int4)(DST_CHANNELS - 1));
#endif
    const int4 starts = filters * FILTER_SIZE;

    float4 acc = 0.0f;
#if WEI_WIDTH == 1 && WEI_HEIGHT == 1
    if (in_image(left, top))
        acc = multiply_tap(src + pixel_offset(n, left, top), weights, starts);
#else
    for (int ky = 0; ky < WEI_HEIGHT; ++ky) {
        const int y = top + ky * DILATION_Y;
        for (int kx = 0; kx < WEI_WIDTH; ++kx) {
            const int x = left + kx * DILATION_X;
            if (!in_image(x, y))
                continue;
            const int tap = (ky * WEI_WIDTH + kx) * SRC_CHANNELS;
            acc += multiply_tap(src + pixel_offset(n, x, y), weights, starts + tap);
        }
    }
#endif

#ifdef HAS_BIAS
    acc += (float4)(bias[filters.s0], bias[filters.s1], bias[filters.s2], bias[filters.s3]);
#endif

    global float *out = dst + ((n * DST_HEIGHT + oy) * DST_WIDTH + ox) * DST_CHANNELS + first;
#if DST_CHANNELS % 4 == 0
    vstore4(acc, 0, out);
#else
    const int lanes = DST_CHANNELS - first;
    if (lanes >= 4) {
        vstore4(acc, 0, out);
    } else {
        out[0] = acc.s0;
        if (lanes > 1)
            out[1] = acc.s1;
        if (lanes > 2)
            out[2] = acc.s2;
    }
#endif
}
