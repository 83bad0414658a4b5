// One team for each output: matrix-vector products, and pairwise and one-to-many distances. Memory
// is the limit here, so a lane asks for up to 64 bytes of each input before it uses any.
#include "pairs.slang"

#define EACH_QUAD [ForceUnroll] for (uint q = 0; q < 4; ++q)

// Loads the first `count` of four runs of a dense vector, which start `gap` elements apart.
[ForceInline] void fetch_runs(PlaitRaw from, uint type, Index first, uint gap, uint run, int count,
                              inout Quad quads[4]) {
  let log_bytes = log_size(type);
  let bytes = run << log_bytes;
  let at = first << log_bytes;
  let leap = Index(gap << log_bytes);
  EACH_QUAD quads[q].packed = true;
  if (bytes == 16 && from.aligned(at, 16)) {
    EACH_QUAD if (q < count) quads[q].words = from.load128(at + q * leap);
  } else if (bytes == 8 && from.aligned(at, 8)) {
    EACH_QUAD if (q < count) quads[q].words.xy = from.load64(at + q * leap);
  } else {
    // By the words that hold them, so that where a vector starts changes no bit of the result.
    let early = uint(at) + from.address & 3;
    uint last[4] = {};
    EACH_QUAD if (q < count) {
      let word = at - Index(early) + q * leap;
      quads[q].words.x = from.load32(word);
      if (bytes + early > 4) quads[q].words.y = from.load32(word + 4);
      if (bytes + early > 8) quads[q].words.z = from.load32(word + 8);
      if (bytes + early > 12) quads[q].words.w = from.load32(word + 12);
      if (bytes + early > 16) last[q] = from.load32(word + 16);
    }
    if (early != 0) {
      EACH_QUAD quads[q].words = quads[q].words >> 8 * early | uint4(quads[q].words.yzw, last[q]) << 32 - 8 * early;
    }
  }
}

// Decodes the first four elements of a run, and moves the next four into their place.
[ForceInline] Number4 take(inout Quad quad, uint type) {
  let own = quad;
#ifdef OPS_F32
  if (type == kF32) return asfloat(own.words);
  if (type == kF16) {
    quad.words.xy = own.words.zw;
    return decode(own, kF16);
  }
#endif
  quad.words.xyz = log_size(type) == 1 ? own.words.zww : own.words.yzw;
  return decode(own, type);
}

[ForceInline] void accumulate(Metric metric, bool gathering, Number4 x, Number4 y, inout Number4 sums) {
  if (gathering) {
    sums += x;
  } else if (metric == Metric.Dot) {
    sums += x * y;
  } else if (metric == Metric.SquaredEuclidean) {
    sums += (x - y) * (x - y);
  } else {
#ifdef OPS_I32
    sums += int4(countbits(uint4(x ^ y)));
#else
    EACH_QUAD sums.xyz += vector<Number, 3>(x[q], x[q], y[q]) * vector<Number, 3>(y[q], x[q], y[q]);
#endif
  }
}

[shader("compute")] [numthreads(kGroup, 1, 1)]
void pair_sums(uint2 group : SV_GroupID, uint thread : SV_GroupIndex, PlaitRaw a, PlaitRaw b,
               PlaitRWRaw out, uniform Pairs p, uniform Shares plan) {
  let team = Team(thread, plan.log_lanes, plan.across != 0);
  let item = group.x * (kGroup >> plan.log_lanes) + team.index;
  let skipped = Index(group.y) * Index(plan.span);
  let count = item < p.walk.rows ? uint(min(p.depth.get() - skipped, Index(plan.span))) : 0;
  let start = p.walk.start_of(item);
  let start_a = start[0] + skipped * p.steps[0].get();
  let start_b = start[1] + skipped * p.steps[1].get();

  var sums = Number4(0);
  uint in_runs = 0;
#ifndef OPS_F64
  in_runs = count & 0 - plan.run;
  let gap = team.lanes * plan.run;
  for (uint k = team.lane * plan.run; k < in_runs; k += 4 * gap) {
    let runs = int(k + gap < in_runs) + int(k + 2 * gap < in_runs) + int(k + 3 * gap < in_runs) + 1;
    Quad xs[4] = {}, ys[4] = {};
    fetch_runs(a, p.types[0], start_a + Index(k), gap, plan.run, runs, xs);
    fetch_runs(b, p.types[1], start_b + Index(k), gap, plan.run, runs, ys);
#ifdef OPS_I32
    if (p.metric == Metric.Hamming && plan.gathering == 0) {
      EACH_QUAD sums += int4(countbits(xs[q].words ^ ys[q].words));
      continue;
    }
#endif
    for (uint used = 0; used < plan.run; used += 4) {
      EACH_QUAD accumulate(p.metric, plan.gathering != 0, take(xs[q], p.types[0]), take(ys[q], p.types[1]), sums);
    }
  }
#endif
  // What is left of dense vectors, and all of any others.
  for (uint k = in_runs + 4 * team.lane; k < count; k += 8 * team.lanes) {
    Quad xs[2], ys[2];
    [ForceUnroll] for (uint q = 0; q < 2; ++q) {
      let first = k + 4 * q * team.lanes;
      xs[q] = fetch(a, p.types[0], start_a + Index(first) * p.steps[0].get(), p.steps[0].get(), int(count - first));
      ys[q] = fetch(b, p.types[1], start_b + Index(first) * p.steps[1].get(), p.steps[1].get(), int(count - first));
    }
    for (uint q = 0; q < 2; ++q, xs[0] = xs[1], ys[0] = ys[1]) {
      accumulate(p.metric, plan.gathering != 0, decode(xs[0], p.types[0]), decode(ys[0], p.types[1]), sums);
    }
  }
  sums = team.sum(sums);
  if (team.lane == 0 && item < p.walk.rows) plan.finish(p, out, start[2], item, group.y, sums);
}
