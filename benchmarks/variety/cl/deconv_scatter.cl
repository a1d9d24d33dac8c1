// dst starts as the bias, and a launch for each tap adds to it. Within one tap, no two inputs reach the same
// output.
#include "deconv.h"

__kernel void start(__global const float *bias, __global float *dst, int out_channels) {
    dst[get_global_id(0)] = bias ? bias[get_global_id(0) % out_channels] : 0.0f;
}

__kernel void scatter(__global const float *src, __global const float *weights, __global float *dst, int i,
                      int j, GEOMETRY) {
    int o = get_global_id(0), column = get_global_id(1) % width, row = get_global_id(1) / width,
        n = get_global_id(2);
    int y = row * stride_h + i * dilation_h - pad_top, x = column * stride_w + j * dilation_w - pad_left;
    if (y < 0 || y >= out_h || x < 0 || x >= out_w) return;
    float sum = 0.0f;
    for (int c = channels - 1; c >= 0; c--)
        sum = fma(src[PIXEL(n, row, column, o) + c], weights[TAP(o, i, j) + c], sum);
    dst[OUTPUT(n, y, x, o)] += sum;
}
