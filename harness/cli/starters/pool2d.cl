// One work-item for each output element. src and dst are NHWC. An average leaves the padding out.
kernel void pool2d_nhwc(global const float *src, global float *dst, int height, int width, int out_h, int out_w,
                        int kernel_h, int kernel_w, int stride_h, int stride_w, int pad_top, int pad_left)
{
    const int c = get_global_id(0), channels = get_global_size(0);
    const int oy = get_global_id(1) / out_w, ox = get_global_id(1) % out_w;
    const int n = get_global_id(2);
    const int top = oy * stride_h - pad_top, left = ox * stride_w - pad_left;

    float sum = 0.0f, largest = -INFINITY;
    int count = 0;
    for (int y = max(top, 0); y < min(top + kernel_h, height); ++y) {
        for (int x = max(left, 0); x < min(left + kernel_w, width); ++x) {
            const float value = src[((n * height + y) * width + x) * channels + c];
            sum += value;
            largest = fmax(largest, value);
            ++count;
        }
    }
#ifdef AVERAGE
    dst[((n * out_h + oy) * out_w + ox) * channels + c] = sum / count;
#else
    dst[((n * out_h + oy) * out_w + ox) * channels + c] = largest;
#endif
}
