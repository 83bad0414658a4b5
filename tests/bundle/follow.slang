// WGSL cannot make a pointer of an integer.
[shader("compute")] [numthreads(1, 1, 1)]
void follow(RWStructuredBuffer<uint64_t> addresses) { *(uint*)addresses[0] = 1; }
