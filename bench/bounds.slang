// Kernels for the cost of checking indices. The first four have affine indices, and the others take
// theirs from data. All take the same parameters, and small whole numbers keep their results exact.
#define PARAMETERS                                                                                 \
  uint3 id : SV_DispatchThreadID, StructuredBuffer<float> a, StructuredBuffer<uint> links,         \
             RWStructuredBuffer<float> y, uniform uint n

[shader("compute")] [numthreads(256, 1, 1)]
void saxpy(PARAMETERS) { y[id.x] += float(n & 3) * a[id.x]; }

[shader("compute")] [numthreads(32, 8, 1)]
void stencil(PARAMETERS) {
  if (id.x == 0 || id.y == 0 || id.x >= n - 1 || id.y >= n - 1) return;
  let at = id.y * n + id.x;
  y[at] = a[at - n] + a[at - 1] + a[at + 1] + a[at + n] - 4 * a[at];
}

[shader("compute")] [numthreads(32, 8, 1)]
void naive_product(PARAMETERS) {
  float sum = 0;
  for (uint k = 0; k < n; ++k) sum += a[id.y * n + k] * a[k * n + id.x];
  y[id.y * n + id.x] = sum;
}

static const uint kTile = 16;
groupshared float left[kTile][kTile];
groupshared float right[kTile][kTile];

[shader("compute")] [numthreads(kTile, kTile, 1)]
void tiled_product(uint3 at : SV_GroupThreadID, PARAMETERS) {
  float sum = 0;
  for (uint first = 0; first < n; first += kTile) {
    left[at.y][at.x] = a[id.y * n + first + at.x];
    right[at.y][at.x] = a[(first + at.y) * n + id.x];
    GroupMemoryBarrierWithGroupSync();
    for (uint k = 0; k < kTile; ++k) sum += left[at.y][k] * right[k][at.x];
    GroupMemoryBarrierWithGroupSync();
  }
  y[id.y * n + id.x] = sum;
}

[shader("compute")] [numthreads(256, 1, 1)]
void gather(PARAMETERS) { y[id.x] = a[links[id.x]]; }

[shader("compute")] [numthreads(256, 1, 1)]
void scatter(PARAMETERS) { y[links[id.x]] = a[id.x]; }

// Node k has the children links[2k] and links[2k + 1].
[shader("compute")] [numthreads(256, 1, 1)]
void tree_walk(PARAMETERS) {
  uint node = 0;
  float sum = 0;
  for (uint level = 0; level < n; ++level) {
    sum += a[node];
    node = links[2 * node + (id.x * 2654435761u >> (31 - level) & 1)];
  }
  y[id.x] = sum;
}
