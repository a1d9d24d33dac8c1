// exp(x - logsumexp(x)) in place, over any axis, with a work-item for each row.
#include "common.h"

#define LOGIT(i) (data[(i) * inner] * scale + (mask ? mask[mask_start + (i) * inner] : 0.0f))

__kernel void softmax(__global float *data, __global const float *mask, int length, int inner, int mask_pitch,
                      float scale, int logarithm) {
    int column = get_global_id(0), outer = get_global_id(1);
    int mask_start = outer * mask_pitch + column;
    data += outer * length * inner + column;
    float peak = -INFINITY;
    for (int i = 0; i < length; i++) {
        float logit = LOGIT(i);
        data[i * inner] = logit;
        peak = fmax(peak, logit);
    }
    float sum = 0.0f;
    for (int i = 0; i < length; i++) sum += exp(data[i * inner] - peak);
    float total = peak + log(sum);
    for (int i = 0; i < length; i++) {
        float shifted = data[i * inner] - total;
        data[i * inner] = logarithm ? shifted : exp(shifted);
    }
}
