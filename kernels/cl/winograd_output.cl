// From src[batch][element][tile][kernel]. A work-item transforms one channel of one tile, and crops it.
#include "winograd.h"

kernel void winograd_output(global const STORED *src, global const STORED *bias, TENSOR(STORED, dst), int out_h,
                            int out_w, int tiles_w)
{
    const int o = get_global_id(0), kernels = get_global_size(0);
    const int tile = get_global_id(1), tiles = get_global_size(1);
    const int n = get_global_id(2);
    const int top = tile / tiles_w * TILE;
    const int left = tile % tiles_w * TILE;

    float products[SIDE][SIDE];
    for (int e = 0; e < SIDE * SIDE; ++e)
        products[e / SIDE][e % SIDE] = LOAD(1, src + ((n * SIDE * SIDE + e) * tiles + tile) * kernels + o);

    TRANSFORM(result, A_T, TILE, SIDE, products)
    const float added = bias ? LOAD(1, bias + o) : 0;
    for (int y = 0; y < min(TILE, out_h - top); ++y)
        for (int x = 0; x < min(TILE, out_w - left); ++x)
            STORE(1, result[y][x] + added, AT(dst, n, top + y, left + x, o));
}
