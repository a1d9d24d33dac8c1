// A plain NHWC convolution. With COMPILED, every size is a define. Without it, every size is an argument.
kernel void conv(global const float *src, global const float *weights, global float *dst
#ifndef COMPILED
                 , int batch, int height, int width, int channels, int out_channels, int kernel_h, int kernel_w,
                 int stride_h, int stride_w, int pad_top, int pad_left, int out_h, int out_w
#endif
)
{
    const int k = get_global_id(0), oy = get_global_id(1) / out_w, ox = get_global_id(1) % out_w;
    const int n = get_global_id(2);
    float sum = 0.0f;
    for (int ky = 0; ky < kernel_h; ++ky) {
        for (int kx = 0; kx < kernel_w; ++kx) {
            const int y = oy * stride_h + ky - pad_top, x = ox * stride_w + kx - pad_left;
            for (int c = 0; c < channels && y >= 0 && y < height && x >= 0 && x < width; ++c)
                sum += src[((n * height + y) * width + x) * channels + c]
                     * weights[((k * kernel_h + ky) * kernel_w + kx) * channels + c];
        }
    }
    dst[((n * out_h + oy) * out_w + ox) * out_channels + k] = sum;
}
