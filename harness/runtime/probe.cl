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

#ifdef PROBE_SUB_GROUPS
#ifdef cl_khr_subgroups
#pragma OPENCL EXTENSION cl_khr_subgroups : enable
#endif
#ifdef cl_qcom_reqd_sub_group_size
#pragma OPENCL EXTENSION cl_qcom_reqd_sub_group_size : enable
#endif
#if defined(HALF_WAVE)
__attribute__((qcom_reqd_sub_group_size("half")))
#elif defined(FULL_WAVE)
__attribute__((qcom_reqd_sub_group_size("full")))
#endif
kernel void probe_sub_groups(global int *size)
{
    const int count = sub_group_reduce_add(1);
    if (get_global_id(0) == 0)
        *size = count;
}
#endif

#ifdef ADDRESS
kernel void address(global uchar *buffer, global ulong *result)
{
    *result = (ulong)buffer;
}
#endif
