// Every step in half, over any axis, with a work-item for each row.
#pragma OPENCL EXTENSION cl_khr_fp16 : enable

__kernel void softmax(__global const half *src, __global const half *mask, __global half *dst, int length,
                      int inner, float scale, int logarithm) {
    int begin = get_global_id(1) * length * inner + get_global_id(0), end = begin + length * inner;
    half peak = -INFINITY, sum = 0;
    for (int i = begin; i < end; i += inner) {
        dst[i] = src[i] * (half)scale + (mask ? mask[i] : (half)0);
        peak = fmax(peak, dst[i]);
    }
    for (int i = begin; i < end; i += inner) sum += exp(dst[i] - peak);
    for (int i = begin; i < end; i += inner) {
        half shifted = dst[i] - peak;
        dst[i] = logarithm ? shifted - log(sum) : exp(shifted) / sum;
    }
}
