// chains.slang, for as many clock cycles as the knob says.
int64_t cycles() { return bit_cast<int64_t>(getRealtimeClock()); }

[shader("compute")] [numthreads(256, 1, 1)]
void bump(uint3 id : SV_DispatchThreadID, RWStructuredBuffer<float> y, uniform int spin) {
  float value = y[id.x];
  int64_t start = cycles();
  while (cycles() - start < spin) {}
  y[id.x] = value + 1;
}

// Each thread reads what two others wrote, so no two of these can be fused. A stale read loses a count.
[shader("compute")] [numthreads(256, 1, 1)]
void spread(uint i : SV_DispatchThreadID, StructuredBuffer<float> from, RWStructuredBuffer<float> to) {
  to[i] = min(from[(i + 1) % 4096], from[(i + 2081) % 4096]) + 1;
}
