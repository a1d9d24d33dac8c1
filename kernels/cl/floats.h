// Tensors of f32, f16 or bf16, read and written as float. STORED is the element type in memory.
#pragma once

#if defined(F16_STORAGE)

#define STORED half
#define load(p) vload_half(0, p)
#define load4(p) vload_half4(0, p)
#define store(v, p) vstore_half(v, 0, p)
#define store4(v, p) vstore_half4(v, 0, p)

#elif defined(BF16_STORAGE)

#define STORED ushort
#define load(p) as_float((uint)*(p) << 16)
#define load4(p) as_float4(convert_uint4(vload4(0, p)) << 16)
#define store(v, p) (*(p) = to_bf16(v))
#define store4(v, p) vstore4(to_bf16x4(v), 0, p)

// To nearest, with ties to even. The carry could turn a NaN into a number.
static ushort to_bf16(float v)
{
    const uint bits = as_uint(v);
    return isnan(v) ? 0x7FC0 : (bits + 0x7FFF + (bits >> 16 & 1)) >> 16;
}

static ushort4 to_bf16x4(float4 v)
{
    return (ushort4)(to_bf16(v.x), to_bf16(v.y), to_bf16(v.z), to_bf16(v.w));
}

#else

#define STORED float
#define load(p) (*(p))
#define load4(p) vload4(0, p)
#define store(v, p) (*(p) = (v))
#define store4(v, p) vstore4(v, 0, p)

#endif
