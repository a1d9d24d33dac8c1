// The kernels that include this ask for their sub-group's size, and take none for granted.
#ifdef cl_khr_subgroups
#pragma OPENCL EXTENSION cl_khr_subgroups : enable
#endif

#include "common.h"

#ifdef SUB_GROUP
#define REQUIRED_SIZE __attribute__((intel_reqd_sub_group_size(SUB_GROUP)))
#else
#define REQUIRED_SIZE
#endif
