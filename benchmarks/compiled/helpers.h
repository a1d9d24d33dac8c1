// Vector types, loads and stores, chosen by pasting a type's name and a width together.
// Each macro has two levels, so that its arguments are expanded before they are pasted.
#ifndef HELPERS_H
#define HELPERS_H

#define VECTOR_(type, width) type##width
#define VECTOR(type, width) VECTOR_(type, width)
#define float1 float

// A tensor is float or half in memory, and float in registers.
#define READ_float(width, from) vload##width(0, from)
#define READ_half(width, from) read_half##width(0, from)
#define WRITE_float(width, value, to) vstore##width(value, 0, to)
#define WRITE_half(width, value, to) vstore_half##width(value, 0, to)
#define vload1(at, from) (from)[at]
#define vstore1(value, at, to) (to)[at] = (value)
#define vstore_half1 vstore_half
#define read_half1 vload_half
#define read_half2 vload_half2
#define read_half3 vload_half3
#define read_half4 vload_half4
// PoCL 3.1 can compile vload_half8 to a load that needs 16-byte alignment.
#define read_half8(at, from) (float8)(vload_half4(2 * (at), from), vload_half4(2 * (at) + 1, from))

#define LOAD_(type, width, from) READ_##type(width, from)
#define LOAD(type, width, from) LOAD_(type, width, from)
#define STORE_(type, width, value, to) WRITE_##type(width, value, to)
#define STORE(type, width, value, to) STORE_(type, width, value, to)

// The first lanes of a wider vector.
#define STORE_FIRST_0(type, value, to)
#define STORE_FIRST_1(type, value, to) STORE(type, 1, (value).s0, to)
#define STORE_FIRST_2(type, value, to) STORE(type, 2, (value).s01, to)
#define STORE_FIRST_3(type, value, to) STORE(type, 3, (value).s012, to)
#define STORE_FIRST_4(type, value, to) STORE(type, 4, (value).s0123, to)
#define STORE_FIRST_5(type, value, to) STORE_FIRST_4(type, value, to); STORE(type, 1, (value).s4, (to) + 4)
#define STORE_FIRST_6(type, value, to) STORE_FIRST_4(type, value, to); STORE(type, 2, (value).s45, (to) + 4)
#define STORE_FIRST_7(type, value, to) STORE_FIRST_4(type, value, to); STORE(type, 3, (value).s456, (to) + 4)
#define STORE_FIRST_(type, lanes, value, to) STORE_FIRST_##lanes(type, value, to)
#define STORE_FIRST(type, lanes, value, to) STORE_FIRST_(type, lanes, value, to)

// Block 0 holds the leftover lanes and the others move back to meet it, so that every load is whole and in bounds.
#define BLOCK_START(block, width, leftover) max((block) * (width) - ((width) - (leftover)) % (width), 0)

#define STORE_BLOCK(type, width, leftover, block, value, to) \
    if ((leftover) != 0 && (block) == 0) {                   \
        STORE_FIRST(type, leftover, value, to);              \
    } else {                                                 \
        STORE(type, width, value, to);                       \
    }

#endif
