// A linear layer with fast math: a work-group for each output, wide loads, and SiLU from native functions.
#include "common.h"

__kernel void matmul(__global const float *a, __global const B_T *b, __global const float *bias,
                     __global float *dst, __local float *shared, int m, int n, int k, int share_b,
                     ACTIVATION_PARAMETERS) {
    int lane = get_local_id(0), lanes = get_local_size(0);
    int col = get_group_id(0), row = get_group_id(1), batch = get_group_id(2);
    a += (batch * m + row) * k;
    b += (batch / share_b * n + col) * k;
    float4 even = 0.0f, odd = 0.0f;
    int i = lane * 4, step = lanes * 4;
    for (; i + step + 4 <= k; i += 2 * step) {
        even = mad(vload4(0, a + i), LOAD4(B_T, b, i), even);
        odd = mad(vload4(0, a + i + step), LOAD4(B_T, b, i + step), odd);
    }
    if (i + 4 <= k) even = mad(vload4(0, a + i), LOAD4(B_T, b, i), even);
    float sum = sum4(even + odd);
    for (i = k / 4 * 4 + lane; i < k; i += lanes) sum = mad(a[i], LOAD(B_T, b, i), sum);
    sum = group_sum(sum, shared);
    if (lane == 0) {
        if (bias) sum += bias[col];
        // The limit keeps the exponential finite, as fast math assumes.
        float silu = sum < -80.0f ? 0.0f : native_divide(sum, 1.0f + native_exp(-sum));
        dst[(batch * m + row) * n + col] = activation == SILU ? silu : ACTIVATE(sum);
    }
}
