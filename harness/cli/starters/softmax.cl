// One work-item for each row. src and dst are (outer, length, inner), and a row lies along the middle axis.
kernel void softmax(global const float *src, global float *dst, int length, int logarithm)
{
    const int inner = get_global_size(0);
    const int first = get_global_id(1) * length * inner + get_global_id(0);

    float largest = -INFINITY, sum = 0.0f;
    for (int i = 0; i < length; ++i)
        largest = fmax(largest, src[first + i * inner]);
    for (int i = 0; i < length; ++i)
        sum += exp(src[first + i * inner] - largest);
    for (int i = 0; i < length; ++i) {
        const float shifted = src[first + i * inner] - largest;
        dst[first + i * inner] = logarithm ? shifted - log(sum) : exp(shifted) / sum;
    }
}
