import plait;

// One Jacobi step on a tile. `around` is the tile with a halo of one cell on every side.
[shader("compute")] [numthreads(16, 8, 1)]
void diffuse(uint3 id : SV_DispatchThreadID, Tensor<float, 2> around, RWTensor<float, 2> tile,
             RWStructuredBuffer<uint> residual, uniform bool measure) {
  uint row = id.y + 1;
  uint column = id.x + 1;
  float next = 0.25 * ((around[row - 1, column] + around[row + 1, column]) +
                       (around[row, column - 1] + around[row, column + 1]));
  tile[id.y, id.x] = next;
  // Floats that are not negative are ordered like their bits.
  if (measure) InterlockedMax(residual[0], asuint(abs(next - around[row, column])));
}
