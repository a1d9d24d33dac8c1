// Fast math and native functions, in place, with a work-item for each row.

__kernel void norm(__global float *data, __global const float *gain, __global const float *bias, int length,
                   int centre, float epsilon) {
    data += get_global_id(0) * length;
    float inverse_length = native_recip((float)length), sum = 0.0f, squares = 0.0f;
    for (int i = 0; i < length; i++) sum += data[i];
    float mean = centre ? sum * inverse_length : 0.0f;
    for (int i = 0; i < length; i++) {
        data[i] -= mean;
        squares = mad(data[i], data[i], squares);
    }
    float scale = native_rsqrt(mad(squares, inverse_length, epsilon));
    for (int i = 0; i < length; i++)
        data[i] = mad(data[i] * scale, gain ? gain[i] : 1.0f, bias ? bias[i] : 0.0f);
}
