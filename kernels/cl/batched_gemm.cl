// c[z] = a[z] * b[z % b_count], in BLOCK x BLOCK work-groups that share their operands through local memory.
kernel void batched_gemm(global const float *a, global const float *b, global float *c, int rows, int depth,
                         int columns, int b_count)
{
    local float a_block[BLOCK][BLOCK], b_block[BLOCK][BLOCK];
    const int column = get_global_id(0), j = get_local_id(0);
    const int row = get_global_id(1), i = get_local_id(1);
    const int z = get_global_id(2);
    a += z * rows * depth;
    b += z % b_count * depth * columns;

    float total = 0;
    for (int start = 0; start < depth; start += BLOCK) {
        a_block[i][j] = row < rows && start + j < depth ? a[row * depth + start + j] : 0;
        b_block[i][j] = column < columns && start + i < depth ? b[(start + i) * columns + column] : 0;
        barrier(CLK_LOCAL_MEM_FENCE);
        for (int k = 0; k < BLOCK; ++k)
            total += a_block[i][k] * b_block[k][j];
        barrier(CLK_LOCAL_MEM_FENCE);
    }
    if (row < rows && column < columns)
        c[(z * rows + row) * columns + column] = total;
}
