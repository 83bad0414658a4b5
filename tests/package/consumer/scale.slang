import factor;

[shader("compute")] [numthreads(64, 1, 1)]
void scale(uint3 id : SV_DispatchThreadID, RWStructuredBuffer<float> x) {
  x[id.x] *= kFactor;
}
