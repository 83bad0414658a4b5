[shader("compute")] [numthreads(256, 1, 1)]
void centre(uint3 id : SV_DispatchThreadID, RWStructuredBuffer<float> x, uniform float mean) {
  x[id.x] -= mean;
}

[shader("compute")] [numthreads(256, 1, 1)]
void relu(uint3 id : SV_DispatchThreadID, StructuredBuffer<float> x, RWStructuredBuffer<float> y) {
  y[id.x] = max(x[id.x], 0.0);
}
