// Lifts a picture's contrast and inks its edges. The arithmetic is all in integers, so every device
// gives the same pixels.

static const uint kLevels = 256;
static const int kTile = 16;
static const int kRadius = 2;
static const int kApron = kTile + 2 * kRadius;
static const int kNoise = 16;  // Slopes up to this are no edges.

uint4 unpack(uint pixel) { return (uint4(pixel) >> uint4(0, 8, 16, 24)) & 255; }

uint pack(uint4 c) { return c.r | c.g << 8 | c.b << 16 | c.a << 24; }

// Past the border, the nearest pixel.
uint index_of(int2 at, int2 size) {
  int2 inside = clamp(at, int2(0), size - 1);
  return inside.y * size.x + inside.x;
}

[shader("compute")] [numthreads(256, 1, 1)]
void luminance(uint3 id : SV_DispatchThreadID,
               StructuredBuffer<uint> pixels, RWStructuredBuffer<uint> luma) {
  uint4 c = unpack(pixels[id.x]);
  luma[id.x] = (77 * c.r + 150 * c.g + 29 * c.b + 128) >> 8;
}

// First branch: how often each level occurs, and from that a curve that spreads the levels out.

groupshared uint group_counts[kLevels];

// Each group counts in its own memory first, so that few atomics contend for `counts`.
[shader("compute")] [numthreads(kLevels, 1, 1)]
void histogram(uint3 id : SV_DispatchThreadID, uint level : SV_GroupIndex,
               StructuredBuffer<uint> luma, RWStructuredBuffer<uint> counts,
               uniform uint total, uniform uint stride) {
  group_counts[level] = 0;
  GroupMemoryBarrierWithGroupSync();
  for (uint i = id.x; i < total; i += stride) InterlockedAdd(group_counts[luma[i]], 1);
  GroupMemoryBarrierWithGroupSync();
  InterlockedAdd(counts[level], group_counts[level]);
}

// Halfway between leaving a level alone and equalising it.
[shader("compute")] [numthreads(kLevels, 1, 1)]
void equalise(uint3 id : SV_DispatchThreadID,
              StructuredBuffer<uint> counts, RWStructuredBuffer<uint> curve, uniform uint total) {
  uint darker = counts[id.x] / 2;
  for (uint level = 0; level < id.x; ++level) darker += counts[level];
  uint shift = total < (1 << 24) ? 0 : 8;  // Keeps the product within 32 bits.
  curve[id.x] = (id.x + (darker >> shift) * 255 / (total >> shift)) / 2;
}

// Second branch: the edges that are left after a blur.

groupshared uint tile[kApron][kApron];

[shader("compute")] [numthreads(kTile, kTile, 1)]
void blur(uint3 group : SV_GroupID, uint3 local : SV_GroupThreadID, uint lane : SV_GroupIndex,
          StructuredBuffer<uint> luma, RWStructuredBuffer<uint> blurred, uniform int2 size) {
  int2 corner = int2(group.xy) * kTile;
  for (int i = int(lane); i < kApron * kApron; i += kTile * kTile) {
    int2 cell = int2(i % kApron, i / kApron);
    tile[cell.y][cell.x] = luma[index_of(corner + cell - kRadius, size)];
  }
  GroupMemoryBarrierWithGroupSync();

  const uint weights[] = {1, 4, 6, 4, 1};
  uint sum = 128;
  for (int y = 0; y <= 2 * kRadius; ++y) {
    for (int x = 0; x <= 2 * kRadius; ++x) {
      sum += weights[y] * weights[x] * tile[local.y + y][local.x + x];
    }
  }
  int2 at = corner + int2(local.xy);
  if (all(at < size)) blurred[index_of(at, size)] = sum >> 8;
}

[shader("compute")] [numthreads(64, 4, 1)]
void sobel(uint3 id : SV_DispatchThreadID,
           StructuredBuffer<uint> blurred, RWStructuredBuffer<uint> edges, uniform int2 size) {
  int2 at = int2(id.xy);
  int2 slope = int2(0);
  for (int y = -1; y <= 1; ++y) {
    for (int x = -1; x <= 1; ++x) {
      int weight = x == 0 || y == 0 ? 2 : 1;
      slope += int2(x, y) * weight * int(blurred[index_of(at + int2(x, y), size)]);
    }
  }
  edges[index_of(at, size)] = uint(clamp(abs(slope.x) + abs(slope.y) - kNoise, 0, 255));
}

// The branches meet.

[shader("compute")] [numthreads(256, 1, 1)]
void compose(uint3 id : SV_DispatchThreadID,
             StructuredBuffer<uint> luma, StructuredBuffer<uint> curve,
             StructuredBuffer<uint> edges, RWStructuredBuffer<uint> pixels) {
  uint4 c = unpack(pixels[id.x]);
  uint level = luma[id.x];
  uint3 lifted = min(c.rgb * (curve[level] + 1) / (level + 1), uint3(255));
  pixels[id.x] = pack(uint4(lifted * (255 - edges[id.x]) / 255, c.a));
}
