// One work-item for each output element. a is (batch, m, k), b is (batch, k, n) and dst is (batch, m, n).
kernel void matmul(global const float *a, global const float *b, global const float *bias, global float *dst, int k)
{
    const int column = get_global_id(0), n = get_global_size(0);
    const int row = get_global_id(1), m = get_global_size(1);
    const int batch = get_global_id(2);

    float sum = bias ? bias[column] : 0.0f;
    for (int i = 0; i < k; ++i)
        sum += a[(batch * m + row) * k + i] * b[(batch * k + i) * n + column];
    dst[(batch * m + row) * n + column] = sum;
}
