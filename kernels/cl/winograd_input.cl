// dst[batch][element][tile][channel]. A work-item transforms one channel of one tile.
#include "winograd.h"

kernel void winograd_input(TENSOR(const STORED, src), global STORED *dst, int height, int width, int pad_top,
                           int pad_left, int tiles_w)
{
    const int c = get_global_id(0), channels = get_global_size(0);
    const int tile = get_global_id(1), tiles = get_global_size(1);
    const int n = get_global_id(2);
    const int top = tile / tiles_w * TILE - pad_top;
    const int left = tile % tiles_w * TILE - pad_left;

    float patch[SIDE][SIDE];
    for (int y = 0; y < SIDE; ++y)
        for (int x = 0; x < SIDE; ++x)
            patch[y][x] = INSIDE(top + y, left + x) ? LOAD(1, AT(src, n, top + y, left + x, c)) : 0;

    TRANSFORM(v, B_T, SIDE, SIDE, patch)
    for (int e = 0; e < SIDE * SIDE; ++e)
        STORE(1, v[e / SIDE][e % SIDE], dst + ((n * SIDE * SIDE + e) * tiles + tile) * channels + c);
}
