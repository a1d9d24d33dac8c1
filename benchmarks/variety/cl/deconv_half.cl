// A gather with products and sums in half, and channels in the outer loop.
#pragma OPENCL EXTENSION cl_khr_fp16 : enable
#include "deconv.h"

__kernel void deconv(__global const half *src, __global const half *weights, __global const half *bias,
                     __global half *dst, GEOMETRY, int relu) {
    int o = get_global_id(0), x = get_global_id(1) % out_w, y = get_global_id(1) / out_w,
        n = get_global_id(2);
    half sum = 0;
    for (int c = 0; c < channels; c++)
        for (int i = 0; i < kernel_h; i++)
            for (int j = 0; j < kernel_w; j++) {
                int row = SOURCE_ROW(y, i), column = SOURCE_COLUMN(x, j);
                if (row >= 0 && column >= 0)
                    sum += src[PIXEL(n, row, column, o) + c] * weights[TAP(o, i, j) + c];
            }
    if (bias) sum += bias[o];
    dst[OUTPUT(n, y, x, o)] = relu ? fmax(sum, (half)0) : sum;
}
