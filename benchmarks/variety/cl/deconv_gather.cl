// A work-item for each output, which visits the taps that reach it. The sum starts from the bias.
#include "deconv.h"

__kernel void deconv(__global const DST_T *src, __global const WEIGHTS_T *weights, __global const DST_T *bias,
                     __global DST_T *dst, GEOMETRY, ACTIVATION_PARAMETERS) {
    int o = get_global_id(0), x = get_global_id(1) % out_w, y = get_global_id(1) / out_w,
        n = get_global_id(2);
    float sum = bias ? LOAD(DST_T, bias, o) : 0.0f;
    for (int i = 0; i < kernel_h; i++) {
        int row = SOURCE_ROW(y, i);
        if (row < 0) continue;
        for (int j = 0; j < kernel_w; j++) {
            int column = SOURCE_COLUMN(x, j);
            if (column < 0) continue;
            for (int c = 0; c < channels; c++)
                sum += LOAD(DST_T, src, PIXEL(n, row, column, o) + c) *
                       LOAD(WEIGHTS_T, weights, TAP(o, i, j) + c);
        }
    }
    STORE(DST_T, dst, OUTPUT(n, y, x, o), ACTIVATE(sum));
}
