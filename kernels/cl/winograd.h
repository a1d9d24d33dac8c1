// The matrices of F(TILE x TILE, KERNEL x KERNEL), written out.
#pragma once
#include "types.h"

#define SIDE (TILE + KERNEL - 1)

#if TILE == 2 && KERNEL == 3
constant float G[4][3] = {{1, 0, 0}, {0.5f, 0.5f, 0.5f}, {0.5f, -0.5f, 0.5f}, {0, 0, 1}};
constant float B_T[4][4] = {{1, 0, -1, 0}, {0, 1, 1, 0}, {0, -1, 1, 0}, {0, -1, 0, 1}};
constant float A_T[2][4] = {{1, 1, 1, 0}, {0, 1, -1, 1}};
#elif TILE == 4 && KERNEL == 3
constant float G[6][3] = {
    {1.0f / 4, 0, 0},
    {-1.0f / 6, -1.0f / 6, -1.0f / 6},
    {-1.0f / 6, 1.0f / 6, -1.0f / 6},
    {1.0f / 24, 1.0f / 12, 1.0f / 6},
    {1.0f / 24, -1.0f / 12, 1.0f / 6},
    {0, 0, 1},
};
constant float B_T[6][6] = {
    {4, 0, -5, 0, 1, 0},
    {0, -4, -4, 1, 1, 0},
    {0, 4, -4, -1, 1, 0},
    {0, -2, -1, 2, 1, 0},
    {0, 2, -1, -2, 1, 0},
    {0, 4, 0, -5, 0, 1},
};
constant float A_T[4][6] = {{1, 1, 1, 1, 1, 0}, {0, 1, -1, 2, -2, 0}, {0, 1, 1, 4, 4, 0}, {0, 1, -1, 8, -8, 1}};
#elif TILE == 4 && KERNEL == 5
constant float G[8][5] = {
    {1, 0, 0, 0, 0},
    {-2.0f / 9, -2.0f / 9, -2.0f / 9, -2.0f / 9, -2.0f / 9},
    {-2.0f / 9, 2.0f / 9, -2.0f / 9, 2.0f / 9, -2.0f / 9},
    {1.0f / 90, 2.0f / 90, 4.0f / 90, 8.0f / 90, 16.0f / 90},
    {1.0f / 90, -2.0f / 90, 4.0f / 90, -8.0f / 90, 16.0f / 90},
    {16.0f / 180, 8.0f / 180, 4.0f / 180, 2.0f / 180, 1.0f / 180},
    {16.0f / 180, -8.0f / 180, 4.0f / 180, -2.0f / 180, 1.0f / 180},
    {0, 0, 0, 0, 1},
};
constant float B_T[8][8] = {
    {1, 0, -5.25f, 0, 5.25f, 0, -1, 0},
    {0, 1, 1, -4.25f, -4.25f, 1, 1, 0},
    {0, -1, 1, 4.25f, -4.25f, -1, 1, 0},
    {0, 0.5f, 0.25f, -2.5f, -1.25f, 2, 1, 0},
    {0, -0.5f, 0.25f, 2.5f, -1.25f, -2, 1, 0},
    {0, 2, 4, -2.5f, -5, 0.5f, 1, 0},
    {0, -2, 4, 2.5f, -5, -0.5f, 1, 0},
    {0, -1, 0, 5.25f, 0, -5.25f, 0, 1},
};
constant float A_T[4][8] = {
    {1, 1, 1, 1, 1, 8, 8, 0},
    {0, 1, -1, 2, -2, 4, -4, 0},
    {0, 1, 1, 4, 4, 2, 2, 0},
    {0, 1, -1, 8, -8, 1, -1, 1},
};
#endif

// Declares result[rows][rows] = matrix * block * transposed matrix, for a block[columns][columns].
#define TRANSFORM(result, matrix, rows, columns, block)         \
    float result[rows][rows];                                   \
    for (int i = 0; i < rows; ++i) {                            \
        float line[columns];                                    \
        for (int j = 0; j < columns; ++j) {                     \
            line[j] = 0;                                        \
            for (int k = 0; k < columns; ++k)                   \
                line[j] += matrix[i][k] * block[k][j];          \
        }                                                       \
        for (int j = 0; j < rows; ++j) {                        \
            result[i][j] = 0;                                   \
            for (int k = 0; k < columns; ++k)                   \
                result[i][j] += line[k] * matrix[j][k];         \
        }                                                       \
    }
