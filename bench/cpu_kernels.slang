[shader("compute")] [numthreads(256, 1, 1)]
void saxpy(uint3 id : SV_DispatchThreadID, StructuredBuffer<float> x, RWStructuredBuffer<float> y,
           uniform float a) {
  y[id.x] += a * x[id.x];
}

static const uint kTile = 16;
groupshared float tile_a[kTile][kTile];
groupshared float tile_b[kTile][kTile];

[shader("compute")] [numthreads(kTile, kTile, 1)]
void product(uint3 id : SV_DispatchThreadID, uint3 at : SV_GroupThreadID, StructuredBuffer<float> a,
             StructuredBuffer<float> b, RWStructuredBuffer<float> c, uniform uint n) {
  float sum = 0;
  for (uint first = 0; first < n; first += kTile) {
    tile_a[at.y][at.x] = a[id.y * n + first + at.x];
    tile_b[at.y][at.x] = b[(first + at.y) * n + id.x];
    GroupMemoryBarrierWithGroupSync();
    for (uint k = 0; k < kTile; ++k) sum += tile_a[at.y][k] * tile_b[k][at.x];
    GroupMemoryBarrierWithGroupSync();
  }
  c[id.y * n + id.x] = sum;
}
