// Two passes with every step in half, and a work-item for each row.
#pragma OPENCL EXTENSION cl_khr_fp16 : enable

__kernel void norm(__global const half *src, __global const half *gain, __global const half *bias,
                   __global half *dst, int length, int centre, float epsilon) {
    src += get_global_id(0) * length;
    dst += get_global_id(0) * length;
    half sum = 0, squares = 0;
    for (int i = 0; i < length; i++) sum += src[i];
    half mean = centre ? sum / (half)length : (half)0;
    for (int i = 0; i < length; i++) squares += (src[i] - mean) * (src[i] - mean);
    half scale = rsqrt(squares / (half)length + (half)epsilon);
    for (int i = 0; i < length; i++)
        dst[i] = (src[i] - mean) * scale * (gain ? gain[i] : (half)1) + (bias ? bias[i] : (half)0);
}
