#ifdef PROBE
kernel void probe(global float *x)
{
    x[get_global_id(0)] = x[get_global_id(0)] * 3.0f + 1.0f;
}
#endif

#ifdef PROBE_HALF
#pragma OPENCL EXTENSION cl_khr_fp16 : enable
kernel void probe_half(global half *x)
{
    const half4 v = vload4(get_global_id(0), x);
    vstore4(fmax(v * v + (half)0.5f, (half4)((half)1.0f)), get_global_id(0), x);
}
#endif

#ifdef ADDRESS
kernel void address(global uchar *buffer, global ulong *result)
{
    *result = (ulong)buffer;
}
#endif
