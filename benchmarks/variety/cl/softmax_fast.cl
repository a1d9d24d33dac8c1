// Fast math and native functions, with a work-item for each row and four logits at a time. No number is
// infinite.
#include "common.h"

#define LOGITS(i) fma(vload4(0, src + (i)), scale, mask ? vload4(0, mask + mask_start + (i)) : (float4)0.0f)
#define LOGIT(i) fma(src[i], scale, mask ? mask[mask_start + (i)] : 0.0f)

__kernel void softmax(__global const float *src, __global const float *mask, __global float *dst, int length,
                      int mask_pitch, float scale, int logarithm) {
    int row = get_global_id(0), mask_start = row * mask_pitch, whole = length / 4 * 4;
    src += row * length;
    dst += row * length;
    float4 peaks = -FLT_MAX;
    for (int i = 0; i < whole; i += 4) peaks = fmax(peaks, LOGITS(i));
    float peak = fmax(fmax(peaks.s0, peaks.s1), fmax(peaks.s2, peaks.s3));
    for (int i = whole; i < length; i++) peak = fmax(peak, LOGIT(i));

    float4 sums = 0.0f;
    for (int i = 0; i < whole; i += 4) sums += native_exp(LOGITS(i) - peak);
    float sum = sum4(sums);
    for (int i = whole; i < length; i++) sum += native_exp(LOGIT(i) - peak);

    float inverse = native_recip(sum), log_sum = native_log(sum);
    for (int i = 0; i < length; i++) {
        float shifted = LOGIT(i) - peak;
        dst[i] = logarithm ? shifted - log_sum : native_exp(shifted) * inverse;
    }
}
