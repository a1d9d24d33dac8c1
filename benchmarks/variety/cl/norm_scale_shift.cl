// One launch turns each row's moments, from compensated sums, into a scale and a shift. The next applies
// them.

static float2 kahan_add(float2 total, float x) {
    float term = x - total.y, sum = total.x + term;
    return (float2)(sum, (sum - total.x) - term);
}

__kernel void moments(__global const float *src, __global float *factors, int length, int centre,
                      float epsilon) {
    int row = get_global_id(0);
    src += row * length;
    float2 sum = 0.0f, squares = 0.0f;
    if (centre)
        for (int i = 0; i < length; i++) sum = kahan_add(sum, src[i]);
    float mean = sum.x / length;
    for (int i = 0; i < length; i++) squares = kahan_add(squares, (src[i] - mean) * (src[i] - mean));
    float scale = rsqrt(squares.x / length + epsilon);
    vstore2((float2)(scale, -mean * scale), row, factors);
}

__kernel void apply(__global const float *src, __global const float *factors, __global const float *gain,
                    __global const float *bias, __global float *dst, int length) {
    int i = get_global_id(0), row = get_global_id(1);
    float2 factor = vload2(row, factors) * (gain ? gain[i] : 1.0f);
    float shift = factor.y + (bias ? bias[i] : 0.0f);
    dst[row * length + i] = src[row * length + i] * factor.x + shift;
}
