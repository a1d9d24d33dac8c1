// As in Caffe and PyTorch, in NCHW: a matrix product gives each input pixel's copy of the filter, and col2im
// adds them.
#include "deconv.h"

__kernel void multiply(__global const float *src, __global const float *weights, __global float *columns,
                       GEOMETRY) {
    int pixel = get_global_id(0), pixels = height * width, taps = kernel_h * kernel_w;
    int o = get_global_id(1) / taps, tap = get_global_id(1) % taps, n = get_global_id(2);
    src += (n * groups + o / filters) * channels * pixels + pixel;
    weights += o * channels * taps + tap;
    float sum = 0.0f;
    for (int c = 0; c < channels; c++) sum += src[c * pixels] * weights[c * taps];
    columns[((n * groups * filters + o) * taps + tap) * pixels + pixel] = sum;
}

__kernel void col2im(__global const float *columns, __global const float *bias, __global float *dst, GEOMETRY,
                     ACTIVATION_PARAMETERS) {
    int x = get_global_id(0) + pad_left, y = get_global_id(1) + pad_top, plane = get_global_id(2);
    int span_h = (kernel_h - 1) * dilation_h + 1, span_w = (kernel_w - 1) * dilation_w + 1;
    int first_row = y < span_h ? 0 : (y - span_h) / stride_h + 1, end_row = min(y / stride_h + 1, height);
    int first_column = x < span_w ? 0 : (x - span_w) / stride_w + 1,
        end_column = min(x / stride_w + 1, width);
    columns += plane * kernel_h * kernel_w * height * width;
    float sum = 0.0f;
    for (int row = first_row; row < end_row; row++)
        for (int column = first_column; column < end_column; column++) {
            int i = y - row * stride_h, j = x - column * stride_w;
            if (i % dilation_h == 0 && j % dilation_w == 0)
                sum +=
                    columns[((i / dilation_h * kernel_w + j / dilation_w) * height + row) * width + column];
        }
    if (bias) sum += bias[plane % (groups * filters)];
    dst[(plane * out_h + get_global_id(1)) * out_w + get_global_id(0)] = ACTIVATE(sum);
}
