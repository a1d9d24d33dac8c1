// A work-item for each output, with a compensated sum.
#include "common.h"

__kernel void matmul(__global const float *a, __global const float *b, __global const float *bias,
                     __global float *dst, int m, int n, int k, int a_row, int a_step, int b_step, int b_col,
                     int share_b, float alpha, float beta, ACTIVATION_PARAMETERS) {
    int col = get_global_id(0), row = get_global_id(1), batch = get_global_id(2);
    a += batch * m * k + row * a_row;
    b += batch / share_b * k * n + col * b_col;
    float sum = 0.0f, lost = 0.0f;
    for (int i = 0; i < k; i++) {
        float term = a[i * a_step] * b[i * b_step] - lost;
        float next = sum + term;
        lost = (next - sum) - term;
        sum = next;
    }
    int at = (batch * m + row) * n + col;
    float result = alpha * sum;
    if (beta != 0.0f) result += beta * dst[at];
    if (bias) result += bias[col];
    dst[at] = ACTIVATE(result);
}
