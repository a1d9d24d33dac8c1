// Fills the start of local memory. With `wanted`, each work-group waits for the others, for a while, so that
// every thread of a CPU device has to take one of them.
kernel void poison(volatile local uint4 *memory, int vectors, uint bits, volatile global uint *arrived, uint wanted)
{
#if OWN_WORDS
    volatile local uint own[OWN_WORDS];
    for (int i = get_local_id(0); i < OWN_WORDS; i += get_local_size(0))
        own[i] = bits;
#endif
    for (int i = get_local_id(0); i < vectors; i += get_local_size(0))
        memory[i] = bits;
    if (wanted) {
        atomic_inc(arrived);
        for (int spin = 0; spin < 1 << 26 && *arrived < wanted; ++spin) {
        }
    }
}
