// Each thread reads what two others wrote, so no two of these can be fused. A stale read loses a count.
[shader("compute")] [numthreads(256, 1, 1)]
void spread(uint i : SV_DispatchThreadID, StructuredBuffer<float> from, RWStructuredBuffer<float> to,
            uniform uint mask) {
  to[i] = min(from[(i + 1) & mask], from[(i + 2081) & mask]) + 1;
}
