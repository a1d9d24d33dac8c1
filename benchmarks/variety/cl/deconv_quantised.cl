// Raw 8-bit products, with the zero points taken out afterwards as gemmlowp does, and a float multiplier for
// each filter.
#include "deconv.h"

__kernel void deconv(__global const BYTE *src, __global const WEIGHT_BYTE *weights,
                     __global const int *bias, __global const float *multipliers, __global BYTE *dst,
                     int src_zero, int weight_zero, int dst_zero, GEOMETRY) {
    int o = get_global_id(0), x = get_global_id(1) % out_w, y = get_global_id(1) / out_w,
        n = get_global_id(2);
    // Unsigned, since the parts may wrap although their total fits.
    uint products = 0, src_sum = 0, weight_sum = 0, terms = 0;
    for (int i = 0; i < kernel_h; i++)
        for (int j = 0; j < kernel_w; j++) {
            int row = SOURCE_ROW(y, i), column = SOURCE_COLUMN(x, j);
            if (row < 0 || column < 0) continue;
            for (int c = 0; c < channels; c++) {
                int value = src[PIXEL(n, row, column, o) + c], weight = weights[TAP(o, i, j) + c];
                products += value * weight;
                src_sum += value;
                weight_sum += weight;
            }
            terms += channels;
        }
    int sum =
        as_int(products - weight_zero * src_sum - src_zero * weight_sum + terms * src_zero * weight_zero);
    if (bias) sum += bias[o];
    dst[OUTPUT(n, y, x, o)] = JOIN(JOIN(convert_, BYTE), _sat)(rint(sum * multipliers[o]) + dst_zero);
}
