// Each phase of the stride is a plain convolution with a small filter of its own, and a shuffle interleaves
// them.
#include "deconv.h"

// `weights` is (phase, o, taps_h, taps_w, c), and `phases` is (n, phase, cells_h, cells_w, o).
__kernel void convolve(__global const float *src, __global const float *weights, __global float *phases,
                       int taps_h, int taps_w, int cells_w, GEOMETRY) {
    int o = get_global_id(0), cell = get_global_id(1), y = cell / cells_w, x = cell % cells_w;
    int n = get_global_id(2) / (stride_h * stride_w), phase = get_global_id(2) % (stride_h * stride_w);
    weights += (phase * groups * filters + o) * taps_h * taps_w * channels;
    float sum = 0.0f;
    for (int i = max(y - height + 1, 0); i < min(taps_h, y + 1); i++)
        for (int j = max(x - width + 1, 0); j < min(taps_w, x + 1); j++) {
            float tap_sum = 0.0f;
            for (int c = 0; c < channels; c++)
                tap_sum += src[PIXEL(n, y - i, x - j, o) + c] * weights[(i * taps_w + j) * channels + c];
            sum += tap_sum;
        }
    phases[(get_global_id(2) * get_global_size(1) + cell) * groups * filters + o] = sum;
}

__kernel void interleave(__global const float *phases, __global const float *bias, __global float *dst,
                         int cells_h, int cells_w, GEOMETRY, ACTIVATION_PARAMETERS) {
    int o = get_global_id(0), x = get_global_id(1) % out_w, y = get_global_id(1) / out_w,
        n = get_global_id(2);
    int row = y + pad_top, column = x + pad_left;
    int phase = (n * stride_h + row % stride_h) * stride_w + column % stride_w;
    float sum =
        phases[((phase * cells_h + row / stride_h) * cells_w + column / stride_w) * groups * filters + o];
    dst[OUTPUT(n, y, x, o)] = ACTIVATE(sum + (bias ? bias[o] : 0.0f));
}
