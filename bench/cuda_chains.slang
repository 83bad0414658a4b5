// chains.slang, for as many clock cycles as the knob says.
int64_t cycles() { return bit_cast<int64_t>(getRealtimeClock()); }

[shader("compute")] [numthreads(256, 1, 1)]
void bump(uint3 id : SV_DispatchThreadID, RWStructuredBuffer<float> y, uniform int spin) {
  float value = y[id.x];
  int64_t start = cycles();
  while (cycles() - start < spin) {}
  y[id.x] = value + 1;
}
