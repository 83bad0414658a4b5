// What the kernels of products and distances share. portable.hpp has the same Pairs.
#pragma once
#include "elements.slang"
#include "walk.slang"
#ifndef OPS_I32
#include "ranges.slang"
#endif

enum Metric : uint { Dot, SquaredEuclidean, Cosine, Hamming }

// Pairs of vectors. Arrays are in the order a, b, out.
struct Pairs {
  Walk<3> walk;     // The batch. For a kernel without tiles, all of the outputs.
  Wide depth;
  Wide steps[2];    // Along a vector.
  Wide lines[2];    // From one vector of a tile to the next.
  Wide out_row, out_column;
  Wide out_split;   // Where tiles split the depth: from the sums of one span to those of the next.
  Wide span;
  uint rows, columns;
  uint types[3];
  Metric metric;

  // The first column and row of a tile. Tiles are numbered down bands of eight, so that those which
  // run at the same time share their inputs in the cache.
  [ForceInline] uint2 corner_of(uint tile, uint side) {
    let across = (columns + side - 1) / side;
    let band = tile / across / 8 * 8;
    let height = min((rows + side - 1) / side - band, 8);
    let within = tile - band * across;
    return uint2(within / height, band + within % height) * side;
  }

  // Where a tile's item of the batch and span of the depth start, and the length of that span.
  [ForceInline] Index[3] start_of(uint3 group, out int length) {
    let skipped = Index(group.z) * span.get();
    length = int(min(depth.get() - skipped, span.get()));
    var start = walk.start_of(group.y);
    start[0] += skipped * steps[0].get();
    start[1] += skipped * steps[1].get();
    start[2] += Index(group.z) * out_split.get();
    return start;
  }

  // Four outputs of one row, as far as they exist.
  [ForceInline] void write(PlaitRWRaw out, Index start, uint2 at, Number4 values) {
    let first = start + Index(at.y) * out_row.get() + Index(at.x) * out_column.get();
    put(out, types[2], first, out_column.get(), at.y < rows ? int(columns - at.x) : 0, values);
  }
}

// A loop that a GPU must unroll, so that its loads are in flight together. On the CPU that would
// only cost compile time.
#if defined(PLAIT_HOST) || defined(PLAIT_REFLECTING)
#define EACH(index, count) for (int index = 0; index < count; ++index)
#elif defined(PLAIT_WORDS)
#define EACH(index, count) [ForceUnroll] for (int index = 0; index < count; ++index)
#else
#define EACH(index, count) [unroll] for (int index = 0; index < count; ++index)
#endif

#ifndef OPS_I32
// Whether a cosine must be summed again, in units. A NaN is in the vector itself.
[ForceInline] bool is_out_of_range(Pairs p, Number aa, Number bb) {
  let wide_a = has_wide_range(p.types[0]) && (is_too_large(aa) || is_too_small(aa));
  let wide_b = has_wide_range(p.types[1]) && (is_too_large(bb) || is_too_small(bb));
  return (wide_a || wide_b) && !is_nan(aa) && !is_nan(bb);
}
[ForceInline] bool may_be_out_of_range(Pairs p) {
  return p.metric == Metric.Cosine && (has_wide_range(p.types[0]) || has_wide_range(p.types[1]));
}

[ForceInline] Number cosine_distance(Number ab, Number aa, Number bb) {
  if (!is_finite(aa) || !is_finite(bb)) return not_a_number();
  let zeros = int(exponent_of(aa) == 0) + int(exponent_of(bb) == 0);
  if (zeros != 0) return Number(2 - zeros);
  return clamp(1 - ab / sqrt(aa) / sqrt(bb), 0, 2);
}
#endif

groupshared Number4 team_sums[kGroup];
groupshared uint team_alarm;

// The 1 to 256 threads of a group that share one output.
struct Team {
  uint index, lane, lanes;
  uint thread, gap;  // Its index in the group, and the distance to the next lane's.

  [ForceInline] __init(uint own, uint log_lanes, bool across) {
    thread = own;
    lanes = 1u << log_lanes;
    gap = across ? kGroup >> log_lanes : 1;
    index = across ? own & gap - 1 : own >> log_lanes;
    lane = across ? own >> 8 - log_lanes : own & lanes - 1;
  }

  // Every thread of the group must call it. It adds in a fixed order, four lanes to one at a time.
  [ForceInline] Number4 sum(Number4 own) {
    if (lanes == 1) return own;
    team_sums[thread] = own;
    GroupMemoryBarrierWithGroupSync();
    for (uint left = lanes; left > 1;) {
      let kept = max(left / 4, 1);
      if (lane < kept) {
        var part = team_sums[thread];
        for (uint other = kept; other < left; other += kept) part += team_sums[thread + other * gap];
        team_sums[thread] = part;
      }
      left = kept;
      GroupMemoryBarrierWithGroupSync();
    }
    let all = team_sums[thread - lane * gap];
    GroupMemoryBarrierWithGroupSync();
    return all;
  }

  // Every thread of the group must call these two, once each, with a sum between them. `any` says
  // whether `own` holds in a thread that this one has to make its sums with.
  [ForceInline] void prepare_any() { if (thread == 0) team_alarm = 0; }
  [ForceInline] bool any(bool own) {
#ifdef PLAIT_WORDS
    // A browser cannot tell that a lone lane meets no barrier, so the whole group votes.
    if (lanes == 1) GroupMemoryBarrierWithGroupSync();
#else
    if (lanes == 1) return own;
#endif
    if (own) InterlockedOr(team_alarm, 1u);
    GroupMemoryBarrierWithGroupSync();
    return team_alarm != 0;
  }

#ifndef OPS_I32
  // A cosine's ab, aa and bb once more if they are `wanted`, in the units that suit `sums`. Every
  // thread of the group must call it. Vectors of any layout come here, rarely, so it is plain.
  [ForceInline] Number4 sum_in_units(Pairs p, PlaitRaw a, PlaitRaw b, Index start_a, Index start_b,
                                     Number4 sums, bool wanted) {
    var own = Number4(0);
    let depth = wanted ? p.depth.get() : 0;
    for (Index k = Index(4 * lane); k < depth; k += Index(4 * lanes)) {
      let count = remaining(depth, k);
      let xs = fetch(a, p.types[0], start_a + k * p.steps[0].get(), p.steps[0].get(), count);
      let ys = fetch(b, p.types[1], start_b + k * p.steps[1].get(), p.steps[1].get(), count);
      let x = decode(xs, p.types[0]) * unit_for(sums.y);
      let y = decode(ys, p.types[1]) * unit_for(sums.z);
      own.xyz += vector<Number, 3>(total(x * y), total(x * x), total(y * y));
    }
    let all = sum(own);
    return wanted ? all : sums;
  }
#endif
}

// How the sums for the outputs are shared out, in pair_sums.slang and column_sums.slang.
struct Shares {
  uint log_lanes;
  uint across;     // Neighbouring threads take neighbouring outputs, not parts of one.
  uint run;        // The elements of up to 16 bytes that a lane takes at once, if vectors are dense.
  uint span;       // Of the depth, for one group.
  uint splits;     // With more than one, `out` gets four partial sums from each.
  uint gathering;  // The inputs are such partial sums.

  // `sums` are a cosine's ab, aa and bb, or else add up to the result. `at` is output `item`'s place.
  [ForceInline] void finish(Pairs p, PlaitRWRaw out, Index at, uint item, uint split, Number4 sums) {
    if (splits > 1) return put(out, kNumber, (Index(item) * Index(splits) + Index(split)) * 4, 1, 4, sums);
    var result = total(sums);
#ifndef OPS_I32
    if (p.metric == Metric.Cosine) result = cosine_distance(sums.x, sums.y, sums.z);
#endif
    store(out, p.types[2], at, result);
  }
}
