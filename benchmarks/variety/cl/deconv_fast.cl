// MNN's way, with fast math: four filters for each work-item, channels four at a time, and taps a stride
// apart.
#include "deconv.h"

__kernel void deconv(__global const float *src, __global const float *weights, __global const float *bias,
                     __global float *dst, GEOMETRY, ACTIVATION_PARAMETERS) {
    int first = get_global_id(0) * 4, x = get_global_id(1) % out_w, y = get_global_id(1) / out_w,
        n = get_global_id(2);
    int4 o = min(first + (int4)(0, 1, 2, 3), filters - 1);
    int last_row = min((y + pad_top) / stride_h, height - 1),
        last_column = min((x + pad_left) / stride_w, width - 1);
    float4 sums = bias ? (float4)(bias[o.s0], bias[o.s1], bias[o.s2], bias[o.s3]) : (float4)0.0f;
    for (int row = last_row, i = y + pad_top - row * stride_h; row >= 0 && i < kernel_h; row--, i += stride_h)
        for (int column = last_column, j = x + pad_left - column * stride_w; column >= 0 && j < kernel_w;
             column--, j += stride_w) {
            __global const float *pixel = src + PIXEL(n, row, column, 0);
            int4 at = TAP(o, i, j);
            int c = 0;
            for (; c + 4 <= channels; c += 4, at += 4) {
                float4 values = vload4(0, pixel + c);
                sums +=
                    (float4)(dot(values, vload4(0, weights + at.s0)), dot(values, vload4(0, weights + at.s1)),
                             dot(values, vload4(0, weights + at.s2)),
                             dot(values, vload4(0, weights + at.s3)));
            }
            for (; c < channels; c++, at += 1)
                sums = mad((float4)pixel[c],
                           (float4)(weights[at.s0], weights[at.s1], weights[at.s2], weights[at.s3]), sums);
        }
    dst += OUTPUT(n, y, x, first);
    dst[0] = ACTIVATE(sums.s0);
    if (first + 1 < filters) dst[1] = ACTIVATE(sums.s1);
    if (first + 2 < filters) dst[2] = ACTIVATE(sums.s2);
    if (first + 3 < filters) dst[3] = ACTIVATE(sums.s3);
}
