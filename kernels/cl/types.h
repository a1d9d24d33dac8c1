// STORED is the element type in memory, and ACC the type that sums are kept in.
#pragma once

// PoCL 7.1 gives a wrong get_global_id(2) in the quantised tiled convolution, for a local size of (2, 1, 2) among
// others. No launch here has an offset, so this is the same number.
#if defined(POCL_DEVICE_ADDRESS_BITS) && __clang_major__ > 15
#define get_global_id(axis) (get_group_id(axis) * get_local_size(axis) + get_local_id(axis))
#endif

// PASTE_ leaves its first part unexpanded, as it must for a built-in that a driver defines as a macro.
#define PASTE_(a, b) a##b
#define PASTE(a, b) PASTE_(a, b)
#define VEC(type, n) PASTE(type, n)

// Width 1, spelt as the other widths are.
#define float1 float
#define half1 half
#define int1 int
#define convert_int1 convert_int
#define vload1(i, p) ((p)[i])
#define vstore1(v, i, p) ((p)[i] = (v))
#define vload_half1 vload_half
#define vstore_half1 vstore_half

#if defined(QUANTISED)
#define STORED QUANTISED
#define ACC int
#define LOAD(n, p) PASTE_(convert_int, n)(PASTE_(vload, n)(0, p))
#elif defined(HALF_STORAGE)
#define STORED half
#define ACC float
#define LOAD(n, p) PASTE_(vload_half, n)(0, p)
#elif defined(HALF_ARITHMETIC)
#pragma OPENCL EXTENSION cl_khr_fp16 : enable
#define STORED half
#define ACC half
#define LOAD(n, p) PASTE_(vload, n)(0, p)
#else
#define STORED float
#define ACC float
#define LOAD(n, p) PASTE_(vload, n)(0, p)
#endif

// RESULT is a finished value on its way to memory.
#ifdef HALF_STORAGE
#define RESULT float
#define STORE(n, v, p) PASTE_(vstore_half, n)(v, 0, p)
#else
#define RESULT STORED
#define STORE(n, v, p) PASTE_(vstore, n)(v, 0, p)
#endif

// One vector store for a whole block of n results, or single stores for the `left` that remain.
#define STORE_BLOCK(n, results, left, p)                 \
    if ((left) >= n) {                                   \
        STORE(n, PASTE_(vload, n)(0, results), p);        \
    } else {                                             \
        for (int lane = 0; lane < (left); ++lane)        \
            STORE(1, (results)[lane], (p) + lane);       \
    }

// A pointer, the strides of the batch, row, column and channel axes, and an offset. All are in elements.
#define TENSOR(type, t) global type *t, int t##_n, int t##_y, int t##_x, int t##_c, int t##_offset
#define AT(t, n, y, x, c) (t + t##_offset + (n) * t##_n + (y) * t##_y + (x) * t##_x + (c) * t##_c)

#define WINDOW                                                                               \
    int height, int width, int out_h, int out_w, int kernel_h, int kernel_w, int stride_h,   \
    int stride_w, int dilation_h, int dilation_w, int pad_top, int pad_left

#define INSIDE(y, x) ((y) >= 0 && (y) < height && (x) >= 0 && (x) < width)
