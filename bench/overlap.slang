// Takes as long as `steps` says: each step needs the one before, and no compiler shortens them.
[shader("compute")] [numthreads(256, 1, 1)]
void churn(uint3 id : SV_DispatchThreadID, RWStructuredBuffer<uint> y, uniform uint steps) {
  uint value = y[id.x];
  for (uint step = 0; step < steps; ++step) value = (value ^ value >> 15) * 2654435761u + 1;
  y[id.x] = value;
}
