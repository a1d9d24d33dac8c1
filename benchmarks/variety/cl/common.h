// Storage types, activations and work-group reductions. A define such as SRC_T=f16 names a tensor's type.
#ifndef COMMON_H
#define COMMON_H

#define f32 float
#define f16 half
#define bf16 ushort

#define JOIN_(a, b) a##b
#define JOIN(a, b) JOIN_(a, b)
#define LOAD(type, p, i) JOIN(load_, type)(p, i)
#define LOAD4(type, p, i) JOIN(load4_, type)(p, i)
#define STORE(type, p, i, x) JOIN(store_, type)(p, i, x)

#define load_float(p, i) ((p)[i])
#define load_half(p, i) vload_half(i, p)
#define load_ushort(p, i) as_float((uint)(p)[i] << 16)
#define load4_float(p, i) vload4(0, (p) + (i))
#define load4_half(p, i) vload_half4(0, (p) + (i))
#define load4_ushort(p, i) as_float4(convert_uint4(vload4(0, (p) + (i))) << 16)
#define store_float(p, i, x) ((p)[i] = (x))
#define store_half(p, i, x) vstore_half_rte(x, i, p)
#define store_ushort(p, i, x) ((p)[i] = to_bf16(x))

#define LOG2_E 1.44269504088896341f

static ushort to_bf16(float x) {
    uint bits = as_uint(x);
    if ((bits & 0x7fffffffu) > 0x7f800000u) return 0x7fc0;
    return (bits + 0x7fffu + ((bits >> 16) & 1u)) >> 16;
}

static float sum4(float4 x) { return (x.s0 + x.s1) + (x.s2 + x.s3); }

// The order is that of ACTIVATIONS in launch.py.
enum { IDENTITY, RELU, BOUNDED_RELU, CLAMP, LEAKY_RELU, GELU, GELU_TANH, SILU };
#define ACTIVATION_PARAMETERS int activation, float low, float high, float slope
#define ACTIVATE(x) activate(x, activation, low, high, slope)

static float activate(float x, ACTIVATION_PARAMETERS) {
    switch (activation) {
    case RELU: return fmax(x, 0.0f);
    case BOUNDED_RELU: return clamp(x, 0.0f, high);
    case CLAMP: return clamp(x, low, high);
    case LEAKY_RELU: return x < 0.0f ? x * slope : x;
    case GELU: return 0.5f * x * (1.0f + erf(x * M_SQRT1_2_F));
    case GELU_TANH: return 0.5f * x * (1.0f + tanh(0.7978845608028654f * x * (1.0f + 0.044715f * x * x)));
    case SILU: return x / (1.0f + exp(-x));
    default: return x;
    }
}

// The reductions take a work-group of any size and a float of `shared` for each work-item.
// They leave `shared` free for the next call.
#define group_sum(x, shared) group_reduce(x, shared, false)
#define group_max(x, shared) group_reduce(x, shared, true)

__attribute__((always_inline)) static float group_reduce(float x, __local float *shared, bool maximum) {
    int lane = get_local_id(0);
    shared[lane] = x;
    barrier(CLK_LOCAL_MEM_FENCE);
    for (int live = get_local_size(0); live > 1; live = (live + 1) / 2) {
        int other = lane + (live + 1) / 2;
        if (other < live)
            shared[lane] = maximum ? fmax(shared[lane], shared[other]) : shared[lane] + shared[other];
        barrier(CLK_LOCAL_MEM_FENCE);
    }
    float result = shared[0];
    barrier(CLK_LOCAL_MEM_FENCE);
    return result;
}

// What to subtract from logits whose maximum is `peak`. If all are hidden, -inf - -inf would be NaN.
#define SHIFT(peak) ((peak) == -INFINITY ? 0.0f : (peak))

#endif
