[shader("compute")] [numthreads(64, 1, 1)]
void hop(uint3 id : SV_DispatchThreadID, StructuredBuffer<uint> x, RWStructuredBuffer<uint> y) {
  y[id.x] = x[id.x] + 1;
}

// `zero` is zero, which the compiler cannot know.
[shader("compute")] [numthreads(64, 1, 1)]
void dawdle(uint3 id : SV_DispatchThreadID, RWStructuredBuffer<uint> y, uniform uint zero) {
  uint state = id.x;
  for (uint round = 0; round < 30000; ++round) state = (state ^ state >> 7) * 1664525 + round;
  y[id.x] += 1 + (state & zero);
}

[shader("raygeneration")]
void cast(RWStructuredBuffer<uint> y) {
  y[DispatchRaysIndex().x] = 7;
}
