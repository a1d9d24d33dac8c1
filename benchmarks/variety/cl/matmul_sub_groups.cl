// Each sub-group takes whole columns, and its lanes share k.
#include "sub_groups.h"

REQUIRED_SIZE __kernel void matmul(__global const float *a, __global const B_T *b, __global const float *bias,
                                   __global float *dst, int m, int n, int k, int share_b, int group_cols) {
    int row = get_group_id(1), batch = get_group_id(2);
    int first = get_group_id(0) * group_cols, end = min(first + group_cols, n);
    a += (batch * m + row) * k;
    b += batch / share_b * n * k;
    for (int col = first + get_sub_group_id(); col < end; col += get_num_sub_groups()) {
        float sum = 0.0f;
        for (int i = get_sub_group_local_id(); i < k; i += get_sub_group_size())
            sum += a[i] * LOAD(B_T, b, col * k + i);
        sum = sub_group_reduce_add(sum);
        if (get_sub_group_local_id() == 0) dst[(batch * m + row) * n + col] = sum + (bias ? bias[col] : 0.0f);
    }
}
