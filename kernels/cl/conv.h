// What the convolutions share: dot products, and the way from an accumulator to a result.
#pragma once
#include "types.h"

#define SUM1(v) (v)
#define SUM2(v) ((v).s0 + (v).s1)
#define SUM3(v) ((v).s0 + (v).s1 + (v).s2)
#define SUM4(v) SUM2((v).lo + (v).hi)
#define SUM8(v) SUM4((v).lo + (v).hi)
#define SUM16(v) SUM8((v).lo + (v).hi)

enum { NO_ACTIVATION, CLAMPED, LEAKY };

#ifdef QUANTISED

#define WEIGHT QUANTISED_WEIGHT
#define PRODUCT(a, b) (((a) - src_zero) * ((b) - weight_zero))
#define DOT(n, a, b, total) total += PASTE(SUM, n)(PRODUCT(a, b))
#define EPILOGUE                                                                              \
    global const int *bias, int activation, float low, float high, float slope, int src_zero, \
    int weight_zero, int dst_zero, global const int *multipliers, global const int *shifts
#define FINISH(total, channel)                                                                       \
    requantise((total) + (bias ? bias[channel] : 0), multipliers[channel], shifts[channel], dst_zero, \
               activation, low, high, slope)

// total * multiplier / 2^(31 + shift), as a rounding Q31 multiplication and then a rounding shift.
static RESULT requantise(int total, int multiplier, int shift, int zero, int activation, float low, float high,
                         float slope)
{
    const long scaled = (long)total * (1 << max(-shift, 0));
    long steps = (scaled * multiplier + (1L << 30)) >> 31;
    if (shift > 0) {
        const long magnitude = ((long)abs(steps) + (1L << (shift - 1))) >> shift;
        steps = steps < 0 ? -magnitude : magnitude;
    }
    if (activation == CLAMPED)
        steps = clamp(steps, (long)low, (long)high);
    if (activation == LEAKY && steps < 0)
        steps = (long)rint(slope * steps);
    return PASTE(PASTE(convert_, QUANTISED), _sat)(steps + zero);
}

#else

#define WEIGHT STORED
#define PRODUCT(a, b) ((a) * (b))
#define DOT(n, a, b, total) total += PASTE(SUM, n)(PRODUCT(a, b))
#define EPILOGUE global const STORED *bias, int activation, float low, float high, float slope
#define FINISH(total, channel) \
    activate((total) + (bias ? LOAD(1, bias + (channel)) : (ACC)0), activation, low, high, slope)

static RESULT activate(ACC y, int activation, float low, float high, float slope)
{
    if (activation == CLAMPED)
        return fmin(fmax(y, (ACC)low), (ACC)high);
    if (activation == LEAKY && y < 0)
        return (ACC)slope * y;
    return y;
}

#endif
