// Each row of `numbers` goes through one function, in the order of FUNCTIONS in relaxed.py.
#define APPLY(function) *x = function(*x), x += get_global_size(0)

kernel void relaxed(global float *numbers)
{
    global float *x = numbers + get_global_id(0);
    APPLY(1.0f /);
    APPLY(sqrt);
    APPLY(rsqrt);
    APPLY(exp);
    APPLY(log);
    APPLY(erf);
    APPLY(sin);
    APPLY(cos);
}
