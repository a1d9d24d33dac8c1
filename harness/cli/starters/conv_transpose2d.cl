// One work-item for each output element. src and dst are NHWC, and the weights are OHWI.
kernel void conv_transpose2d_nhwc(global const float *src, global const float *weights, global const float *bias,
                                  global float *dst, int height, int width, int channels, int out_h, int out_w,
                                  int kernel_h, int kernel_w, int stride_h, int stride_w, int pad_top, int pad_left)
{
    const int k = get_global_id(0), kernels = get_global_size(0);
    const int oy = get_global_id(1) / out_w, ox = get_global_id(1) % out_w;
    const int n = get_global_id(2);

    // Tap ky puts input row y on output row y * stride_h + ky - pad_top, so only every stride_h-th tap lands here.
    float sum = bias ? bias[k] : 0.0f;
    for (int ky = (oy + pad_top) % stride_h; ky < kernel_h; ky += stride_h) {
        for (int kx = (ox + pad_left) % stride_w; kx < kernel_w; kx += stride_w) {
            const int y = (oy + pad_top - ky) / stride_h;
            const int x = (ox + pad_left - kx) / stride_w;
            if (y < 0 || y >= height || x < 0 || x >= width)
                continue;
            global const float *pixel = src + ((n * height + y) * width + x) * channels;
            global const float *tap = weights + ((k * kernel_h + ky) * kernel_w + kx) * channels;
            for (int c = 0; c < channels; ++c)
                sum += pixel[c] * tap[c];
        }
    }
    dst[((n * out_h + oy) * out_w + ox) * kernels + k] = sum;
}
