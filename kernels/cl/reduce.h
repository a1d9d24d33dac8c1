// Reductions over a one-dimensional work-group whose size is a power of two.
#pragma once

enum { SUM, MAXIMUM };

// Every work-item calls this, and gets the result. `partial` has a place for each, and is free again on return.
static float reduce(int operation, float value, local float *partial)
{
    const int lane = get_local_id(0);
    partial[lane] = value;
    barrier(CLK_LOCAL_MEM_FENCE);
    for (int apart = get_local_size(0) / 2; apart > 0; apart /= 2) {
        if (lane < apart) {
            const float own = partial[lane], other = partial[lane + apart];
            partial[lane] = operation == SUM ? own + other : fmax(own, other);
        }
        barrier(CLK_LOCAL_MEM_FENCE);
    }
    const float result = partial[0];
    barrier(CLK_LOCAL_MEM_FENCE);
    return result;
}
