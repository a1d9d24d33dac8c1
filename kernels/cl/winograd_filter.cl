// dst[element][channel][kernel]. The grid steps over the filters' three innermost axes, a whole filter at a time.
#include "winograd.h"

kernel void winograd_filter(TENSOR(const STORED, weights), global STORED *dst, int channels, int kernels)
{
#ifdef NHWC
    const int c = get_global_id(0);
    const int o = get_global_id(2);
#else
    const int c = get_global_id(2) % channels;
    const int o = get_global_id(2) / channels;
#endif
    float filter[KERNEL][KERNEL];
    for (int y = 0; y < KERNEL; ++y)
        for (int x = 0; x < KERNEL; ++x)
            filter[y][x] = LOAD(1, AT(weights, o, y, x, c));

    TRANSFORM(u, G, SIDE, KERNEL, filter)
    for (int e = 0; e < SIDE * SIDE; ++e)
        STORE(1, u[e / SIDE][e % SIDE], dst + (e * channels + c) * kernels + o);
}
