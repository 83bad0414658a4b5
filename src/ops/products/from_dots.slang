// Many-to-many cosine and squared Euclidean distances, from dot products and squared lengths.
#include "pairs.slang"

static const uint kSide = 32;  // Of a group's tile. A thread has four neighbours in one row of it.

groupshared Number slabs[2][kSide][kSide + 1];
groupshared uint cancelled;

#ifndef OPS_I32
[ForceInline] Number4 column_of(uint first, uint n) {
  return Number4(slabs[1][first][n], slabs[1][first + 1][n], slabs[1][first + 2][n],
                 slabs[1][first + 3][n]);
}

// Every thread of the group must call it, and gets the distances of its own four pairs from their
// elements. `loaded` are the vectors of which it brings in a part. A cosine is summed in the units
// that suit the squared lengths `x_squares` and `y_squares`.
[ForceInline] Number4 sum_directly(PlaitRaw a, PlaitRaw b, Pairs p, Index start[3], uint2 loaded,
                                   uint2 own, Number x_squares, Number4 y_squares) {
  let x_unit = unit_for(x_squares);
  let y_units = OPS_MAP(Number4, unit_for, y_squares);
  let start_a = start[0] + Index(loaded.y) * p.lines[0].get();
  let start_b = start[1] + Index(loaded.x) * p.lines[1].get();
  Number4 sums = 0, bb = 0;
  Number aa = 0;
  for (uint first = 0; first < p.depth.low; first += kSide) {
    let k = Index(first + own.x);
    let count = int(p.depth.low - first - own.x);
    let from_a = fetch(a, p.types[0], start_a + k * p.steps[0].get(), p.steps[0].get(), count);
    let from_b = fetch(b, p.types[1], start_b + k * p.steps[1].get(), p.steps[1].get(), count);
    let x = decode(from_a, p.types[0]);
    let y = decode(from_b, p.types[1]);
    [ForceUnroll] for (uint e = 0; e < 4; ++e) {
      slabs[0][own.y][own.x + e] = x[e];
      slabs[1][own.y][own.x + e] = y[e];
    }
    GroupMemoryBarrierWithGroupSync();
    if (p.metric == Metric.Cosine) {
      for (uint n = 0; n < kSide; ++n) {
        let one = slabs[0][own.y][n] * x_unit;
        let others = column_of(own.x, n) * y_units;
        sums += one * others;
        aa += one * one;
        bb += others * others;
      }
    } else {
      for (uint n = 0; n < kSide; ++n) {
        let differences = slabs[0][own.y][n] - column_of(own.x, n);
        sums += differences * differences;
      }
    }
    GroupMemoryBarrierWithGroupSync();
  }
  if (p.metric == Metric.Cosine) EACH(e, 4) sums[e] = cosine_distance(sums[e], aa, bb[e]);
  return sums;
}
#endif

// `known` says where `aa`, `bb` and `dots` have what belongs to each pair.
[shader("compute")] [numthreads(kGroup, 1, 1)]
void from_dots(uint2 group : SV_GroupID, uint thread : SV_GroupIndex, PlaitRaw a, PlaitRaw b,
               PlaitRaw aa, PlaitRaw bb, PlaitRaw dots, PlaitRWRaw out, uniform Pairs p,
               uniform Pairs known) {
  let corner = p.corner_of(group.x, kSide);
  let own = uint2(thread % (kSide / 4) * 4, thread / (kSide / 4));
  let at = corner + own;
  let count = at.y < p.rows ? int(p.columns - at.x) : 0;
  let start = p.walk.start_of(group.y);
  let from = known.walk.start_of(group.y);
  let line = known.lines[1].get();
  let from_a = fetch(aa, kNumber, from[0] + Index(at.y) * known.lines[0].get(), 0, min(count, 1));
  let from_b = fetch(bb, kNumber, from[1] + Index(at.x) * line, line, count);
  let first = from[2] + Index(at.y) * known.out_row.get() + Index(at.x);
  let ab = known.types[2] == kI32 ? decode(fetch(dots, kI32, first, 1, count), kI32)
                                  : decode(fetch(dots, kNumber, first, 1, count), kNumber);
  let x = decode(from_a, kNumber).x;
  let y = decode(from_b, kNumber);

  var results = x + y - 2 * ab;  // Integers wrap, so for them this is exact.
#ifndef OPS_I32
  uint4 lost;
  if (p.metric == Metric.Cosine) {
    EACH(e, 4) {
      results[e] = cosine_distance(ab[e], x, y[e]);
      lost[e] = uint(e < count && is_out_of_range(p, x, y[e]));
    }
  } else {
    // Where the difference has lost more than three bits, the group sums (a - b)^2 after all.
    lost = uint4(results < (x + y) / 8) | uint4(!OPS_MAP(bool4, is_finite, results));
  }
  if (p.metric != Metric.Cosine || may_be_out_of_range(p)) {
    if (thread == 0) cancelled = 0;
    GroupMemoryBarrierWithGroupSync();
    if (any(lost != 0)) InterlockedOr(cancelled, 1u);
    GroupMemoryBarrierWithGroupSync();
    if (cancelled != 0) {
      let loaded = min(corner + own.y, uint2(p.columns, p.rows) - 1);
      results = select(lost != 0, sum_directly(a, b, p, start, loaded, own, x, y), results);
    }
  }
#endif
  p.write(out, start[2], at, results);
}
