[shader("compute")] [numthreads(256, 1, 1)]
void bump(uint3 id : SV_DispatchThreadID, RWStructuredBuffer<float> y, uniform int knob) {
  y[id.x] += knob >= 0 ? 1.0 : 0.0;
}
