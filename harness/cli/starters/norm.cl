// One work-item for each row. A layer norm is centred on the row's mean, and an RMS norm on 0.
kernel void norm(global const float *src, global const float *gain, global const float *bias, global float *dst,
                 int length, int centred, float epsilon)
{
    src += get_global_id(0) * length;
    dst += get_global_id(0) * length;

    float sum = 0.0f, squares = 0.0f;
    for (int i = 0; i < length; ++i)
        sum += src[i];
    const float mean = centred ? sum / length : 0.0f;
    for (int i = 0; i < length; ++i)
        squares += (src[i] - mean) * (src[i] - mean);
    const float factor = rsqrt(squares / length + epsilon);
    for (int i = 0; i < length; ++i)
        dst[i] = (src[i] - mean) * factor * (gain ? gain[i] : 1.0f) + (bias ? bias[i] : 0.0f);
}
