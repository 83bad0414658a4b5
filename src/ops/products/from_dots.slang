// Many-to-many cosine and squared Euclidean distances, from dot products and squared lengths.
#include "pairs.slang"

static const uint kSide = 16;

groupshared Number slab[2][kSide][kSide + 1];
groupshared uint cancelled;

// Every thread of the group must call it, and gets the sum of (a - b)^2 for its own pair.
[ForceInline] Number sum_directly(PlaitRaw a, PlaitRaw b, Pairs p, Index start[3], uint2 own, uint2 thread) {
  let start_a = start[0] + Index(own.y) * p.lines[0].get();
  let start_b = start[1] + Index(own.x) * p.lines[1].get();
  Number sum = 0;
  for (uint first = 0; first < p.depth.low; first += kSide) {
    let k = Index(first + thread.x);
    let count = int(first + thread.x < p.depth.low);
    let x = fetch(a, p.types[0], start_a + k * p.steps[0].get(), 0, count);
    let y = fetch(b, p.types[1], start_b + k * p.steps[1].get(), 0, count);
    slab[0][thread.y][thread.x] = decode(x, p.types[0]).x;
    slab[1][thread.y][thread.x] = decode(y, p.types[1]).x;
    GroupMemoryBarrierWithGroupSync();
    [unroll] for (uint e = 0; e < kSide; ++e) {
      let difference = slab[0][thread.y][e] - slab[1][thread.x][e];
      sum += difference * difference;
    }
    GroupMemoryBarrierWithGroupSync();
  }
  return sum;
}

// `known` says where `aa`, `bb` and `dots` have what belongs to each pair.
[shader("compute")] [numthreads(kSide, kSide, 1)]
void from_dots(uint2 group : SV_GroupID, uint2 thread : SV_GroupThreadID, PlaitRaw a, PlaitRaw b,
               PlaitRaw aa, PlaitRaw bb, PlaitRaw dots, PlaitRWRaw out, uniform Pairs p,
               uniform Pairs known) {
  let corner = p.corner_of(group.x, kSide);
  let last = uint2(p.columns, p.rows) - 1;
  let at = min(corner + thread, last);
  let start = p.walk.start_of(group.y);
  let from = known.walk.start_of(group.y);
  let x = load(aa, kNumber, from[0] + Index(at.y) * known.lines[0].get());
  let y = load(bb, kNumber, from[1] + Index(at.x) * known.lines[1].get());
  let ab = load(dots, known.types[2], from[2] + Index(at.y) * known.out_row.get() + Index(at.x));

  var result = x + y - 2 * ab;  // Integers wrap, so for them this is exact.
#ifndef OPS_I32
  if (p.metric == Metric.Cosine) {
    result = cosine_distance(ab, x, y);
  } else {
    // Where the difference has lost more than three bits, the group sums (a - b)^2 after all.
    let lost = !is_finite(result) || result < (x + y) / 8;
    if (all(thread == 0)) cancelled = 0;
    GroupMemoryBarrierWithGroupSync();
    if (lost) InterlockedOr(cancelled, 1u);
    GroupMemoryBarrierWithGroupSync();
    if (cancelled != 0) {
      let sum = sum_directly(a, b, p, start, min(corner + thread.y, last), thread);
      if (lost) result = sum;
    }
  }
#endif
  p.write(out, start[2], corner + thread, result);
}
