// One launch sums slices of k into f32 scratch. Another adds the slices pairwise, and finishes.
#include "common.h"

__kernel void slices(__global const A_T *a, __global const B_T *b, __global float *partial, int m, int n,
                     int k, int b_step, int b_col, int share_b, int slice_length) {
    int at = get_global_id(0), slice = get_global_id(1), outputs = get_global_size(0);
    int col = at % n, row = at / n % m, batch = at / (n * m);
    a += (batch * m + row) * k;
    b += batch / share_b * k * n + col * b_col;
    int begin = slice * slice_length, end = min(begin + slice_length, k);
    float sum = 0.0f;
    for (int i = begin; i < end; i++) sum = fma(LOAD(A_T, a, i), LOAD(B_T, b, i * b_step), sum);
    partial[slice * outputs + at] = sum;
}

__kernel void finish(__global float *partial, __global const DST_T *bias, __global DST_T *dst, int n,
                     int count, float alpha, float beta, ACTIVATION_PARAMETERS) {
    int at = get_global_id(0), outputs = get_global_size(0);
    partial += at;
    for (int gap = 1; gap < count; gap *= 2)
        for (int i = 0; i + gap < count; i += 2 * gap) partial[i * outputs] += partial[(i + gap) * outputs];
    float result = alpha * partial[0];
    if (bias) result += LOAD(DST_T, bias, at % n);
    if (beta != 0.0f) result += beta * LOAD(DST_T, dst, at);
    STORE(DST_T, dst, at, ACTIVATE(result));
}
