// Products and sums in half, eight at a time.
#pragma OPENCL EXTENSION cl_khr_fp16 : enable

__kernel void matmul(__global const half *a, __global const half *b, __global const half *bias,
                     __global half *dst, int m, int n, int k, int share_b, float alpha, float beta,
                     int relu) {
    int col = get_global_id(0), row = get_global_id(1), batch = get_global_id(2);
    a += (batch * m + row) * k;
    b += (batch / share_b * n + col) * k;
    half8 sums = 0;
    for (int i = 0; i < k / 8; i++) sums = fma(vload8(i, a), vload8(i, b), sums);
    half4 four = sums.lo + sums.hi;
    half sum = (four.s0 + four.s1) + (four.s2 + four.s3);
    for (int i = k / 8 * 8; i < k; i++) sum += a[i] * b[i];
    int at = (batch * m + row) * n + col;
    sum *= (half)alpha;
    if (beta != 0.0f) sum += (half)beta * dst[at];
    if (bias) sum += bias[col];
    dst[at] = relu ? fmax(sum, (half)0) : sum;
}
