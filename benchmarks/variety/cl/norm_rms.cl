// ggml's RMS norm, fused with its gain: four elements at a time, on rows with a pitch and an offset.
#include "common.h"

__kernel void norm(__global const float *src, int src_offset, int src_pitch, __global const GAIN_T *gain,
                   __global float *dst, int dst_offset, int dst_pitch, __local float *shared, int length,
                   float epsilon) {
    int lane = get_local_id(0), lanes = get_local_size(0), vectors = length / 4;
    src += src_offset + get_group_id(0) * src_pitch;
    dst += dst_offset + get_group_id(0) * dst_pitch;
    float squares = 0.0f;
    for (int i = lane; i < vectors; i += lanes) squares += dot(vload4(i, src), vload4(i, src));
    int last = vectors * 4 + lane;
    if (last < length) squares += src[last] * src[last];
    float scale = rsqrt(group_sum(squares, shared) / length + epsilon);
    for (int i = lane; i < vectors; i += lanes)
        vstore4(vload4(i, src) * scale * (gain ? LOAD4(GAIN_T, gain, 4 * i) : (float4)1.0f), i, dst);
    if (last < length) dst[last] = src[last] * scale * (gain ? LOAD(GAIN_T, gain, last) : 1.0f);
}
