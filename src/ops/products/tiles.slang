// Many against many. A group makes one square tile of the output, and each thread BLOCKS by BLOCKS
// blocks of 4 by 4 in it. While it works on one slab of the depth, the next is on its way.
#include "pairs.slang"

#ifndef BLOCKS
#define BLOCKS 1
#endif

#ifdef OPS_F64
static const uint kSlabElements = 512;
#else
static const uint kSlabElements = 1024;
#endif
static const int kBlocks = BLOCKS;
static const int kSums = 4 * kBlocks * kBlocks;
static const uint kSide = 64 * kBlocks;
static const uint kDepth = kSlabElements / kSide;

// Two slabs of each input, by depth and then by row. Stores have to be spread over the banks.
#if BLOCKS == 1
// These fill the 16 KiB that every GPU has, so the order of the quads differs by line.
static const uint kPitch = kSide / 4;
groupshared Number4 slabs[kSlabElements];
[ForceInline] uint place_in_line(uint k, uint quad) { return quad ^ (k / 4 * (32 / kDepth)); }
#else
// That order takes large tiles 9% longer on an H100, so their lines have a spare quad instead.
static const uint kPitch = kSide / 4 + 1;
groupshared Number4 slabs[kSlabElements / 16 * 17];
[ForceInline] uint place_in_line(uint k, uint quad) { return quad; }
#endif

// A thread brings in four neighbouring elements of each slab, along whichever axis is denser.
struct Loader {
  Index at, step, slab_step;
  bool by_depth;
  uint row, k;  // In the slab.
  int rows;     // From this thread's first to the matrix's end.

  [ForceInline] __init(Index start, Index line, Index along, uint first_row, uint all_rows, uint thread) {
    by_depth = abs(along) <= abs(line);
    row = by_depth ? thread / (kDepth / 4) : thread % (kSide / 4) * 4;
    k = by_depth ? thread % (kDepth / 4) * 4 : thread / (kSide / 4);
    rows = 4 * thread < kSlabElements ? int(all_rows - first_row) - int(row) : 0;
    at = start + Index(first_row + row) * line + Index(k) * along;
    step = by_depth ? along : line;
    slab_step = along * Index(kDepth);
  }

  // `left` is the depth from the slab's start to the end.
  [ForceInline] [mutating] Quad next(PlaitRaw from, uint type, int left) {
    let deep = left - int(k);
    let quad = fetch(from, type, at, step, min(deep, rows) <= 0 ? 0 : by_depth ? deep : rows);
    at += slab_step;
    return quad;
  }

  [ForceInline] void keep(uint slab, Number4 values) {
    if (kSlabElements < 4 * kGroup && (row >= kSide || k >= kDepth)) return;
    let first = (slab * kDepth + k) * kPitch + place_in_line(k, row / 4);
    if (by_depth) {
      [ForceUnroll] for (uint e = 0; e < 4; ++e) slabs[first + e * kPitch][row % 4] = values[e];
    } else {
      slabs[first] = values;
    }
  }
}

[ForceInline] void multiply(Metric metric, uint slab, uint2 block, inout Number4 sums[kSums]) {
  EACH(k, kDepth) {
    let at = (slab * kDepth + k) * kPitch;
    Number4 x[kBlocks], y[kBlocks];
    [ForceUnroll] for (int s = 0; s < kBlocks; ++s) {
      x[s] = slabs[at + place_in_line(k, block.y) + 16 * s];
      y[s] = slabs[at + kDepth * kPitch + place_in_line(k, block.x) + 16 * s];
    }
    [ForceUnroll] for (int n = 0; n < kSums; ++n) {
      let left = x[n / kBlocks / 4][n / kBlocks % 4];
      let right = y[n % kBlocks];
      if (metric == Metric.Dot) sums[n] += left * right;
#ifdef OPS_I32
      else if (metric == Metric.Hamming) sums[n] += int4(countbits(uint4(left ^ right)));
#endif
      else sums[n] += (left - right) * (left - right);
    }
  }
}

[shader("compute")] [numthreads(kGroup, 1, 1)]
void tiles(uint3 group : SV_GroupID, uint thread : SV_GroupIndex, PlaitRaw a, PlaitRaw b,
           PlaitRWRaw out, uniform Pairs p) {
  int depth;
  let start = p.start_of(group, depth);
  let corner = p.corner_of(group.x, kSide);
  var x = Loader(start[0], p.lines[0].get(), p.steps[0].get(), corner.y, p.rows, thread);
  var y = Loader(start[1], p.lines[1].get(), p.steps[1].get(), corner.x, p.columns, thread);
  // 32 neighbouring threads make 8 by 4 blocks, so that they read few different quads.
  let block = uint2((thread & 7) | (thread >> 2 & 8), (thread >> 3 & 3) | (thread >> 4 & 12));

  Number4 sums[kSums] = {};
  uint slab = 0;
  for (int left = depth; left > -int(kDepth); left -= int(kDepth)) {
    let next_a = x.next(a, p.types[0], left);
    let next_b = y.next(b, p.types[1], left);
    if (left < depth) {
      if (p.metric == Metric.Dot) multiply(Metric.Dot, slab, block, sums);
#ifdef OPS_I32
      else if (p.metric == Metric.Hamming) multiply(Metric.Hamming, slab, block, sums);
#endif
      else multiply(Metric.SquaredEuclidean, slab, block, sums);
    }
    slab ^= 2;
    x.keep(slab, decode(next_a, p.types[0]));
    y.keep(slab + 1, decode(next_b, p.types[1]));
    GroupMemoryBarrierWithGroupSync();
  }

  // The sums move down their array, so that there is one copy of the code that converts them.
  [loop] for (uint n = 0; n < kSums; ++n) {
    let line = n / kBlocks;
    let at = 4 * block + uint2(n % kBlocks * 64, line / 4 * 64 + line % 4);
    p.write(out, start[2], corner + at, sums[0]);
    [ForceUnroll] for (int next = 1; next < kSums; ++next) sums[next - 1] = sums[next];
  }
}
