// The geometry that every transposed convolution takes. The channel counts are those of one group.
#include "common.h"

#define GEOMETRY                                                                                      \
    int height, int width, int out_h, int out_w, int groups, int channels, int filters, int kernel_h, \
        int kernel_w, int stride_h, int stride_w, int dilation_h, int dilation_w, int pad_top, int pad_left

// The input position from which this tap reaches this output position, or -1.
static int source(int out, int tap, int stride, int dilation, int pad, int length) {
    int spread = out + pad - tap * dilation;
    return spread >= 0 && spread % stride == 0 && spread / stride < length ? spread / stride : -1;
}

#define SOURCE_ROW(y, i) source(y, i, stride_h, dilation_h, pad_top, height)
#define SOURCE_COLUMN(x, j) source(x, j, stride_w, dilation_w, pad_left, width)

// In NHWC and OHWI, the first channel that filter `o` reads, of a pixel and of a tap.
#define PIXEL(n, y, x, o) (((((n) * height + (y)) * width + (x)) * groups + (o) / filters) * channels)
#define TAP(o, i, j) ((((o) * kernel_h + (i)) * kernel_w + (j)) * channels)
#define OUTPUT(n, y, x, o) ((((n) * out_h + (y)) * out_w + (x)) * groups * filters + (o))
