// Layer or RMS normalisation, with a work-group for each row. Items take four elements at a time, then the tail.
#include "floats.h"
#include "reduce.h"

static float sum_of(float4 v)
{
    return (v.x + v.y) + (v.z + v.w);
}

kernel void normalise(global const STORED *src, int src_row, int src_offset, global STORED *dst, int dst_row,
                      int dst_offset, global const STORED *gain, global const STORED *bias, int length, int centred,
                      float epsilon, local float *partial)
{
    const int lane = get_local_id(0), lanes = get_local_size(0), row = get_group_id(0);
    const int tail = length / 4 * 4;
    src += src_offset + row * src_row;
    dst += dst_offset + row * dst_row;

    // An RMS norm adds up nothing here, so its mean is 0.
    float total = 0.0f;
    if (centred) {
        for (int i = 4 * lane; i < tail; i += 4 * lanes)
            total += sum_of(load4(src + i));
        for (int i = tail + lane; i < length; i += lanes)
            total += load(src + i);
    }
    const float mean = reduce(SUM, total, partial) / length;

    // A second pass, since mean(x^2) - mean^2 cancels for a row that lies far from zero.
    float squares = 0.0f;
    for (int i = 4 * lane; i < tail; i += 4 * lanes) {
        const float4 deviation = load4(src + i) - mean;
        squares += sum_of(deviation * deviation);
    }
    for (int i = tail + lane; i < length; i += lanes) {
        const float deviation = load(src + i) - mean;
        squares += deviation * deviation;
    }
    const float factor = rsqrt(reduce(SUM, squares, partial) / length + epsilon);

    for (int i = 4 * lane; i < tail; i += 4 * lanes) {
        float4 y = (load4(src + i) - mean) * factor;
        if (gain)
            y *= load4(gain + i);
        if (bias)
            y += load4(bias + i);
        store4(y, dst + i);
    }
    for (int i = tail + lane; i < length; i += lanes) {
        float y = (load(src + i) - mean) * factor;
        if (gain)
            y *= load(gain + i);
        if (bias)
            y += load(bias + i);
        store(y, dst + i);
    }
}
