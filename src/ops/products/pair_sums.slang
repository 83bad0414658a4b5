// One team for each output: matrix-vector products, and pairwise and one-to-many distances. Memory
// is the limit here, so a lane asks for up to 64 bytes of each input before it uses any.
#include "pairs.slang"

// Loads the first `count` of four runs of a dense vector, which start `gap` elements apart.
[ForceInline] void fetch_runs(PlaitRaw from, uint type, Index first, uint gap, uint run, int count,
                              inout Quad quads[4]) {
  let log_bytes = log_size(type);
  let bytes = run << log_bytes;
  let at = first << log_bytes;
  let leap = Index(gap << log_bytes);
  EACH(q, 4) quads[q].packed = true;
  if (bytes == 16 && from.aligned(at, 16)) {
    EACH(q, 4) if (q < count) quads[q].words = from.load128(at + q * leap);
  } else if (bytes == 8 && from.aligned(at, 8)) {
    EACH(q, 4) if (q < count) quads[q].words.xy = from.load64(at + q * leap);
  } else {
    // By the words that hold them, so that where a vector starts changes no bit of the result.
    let early = uint(at) + from.address & 3;
    uint last[4] = {};
    EACH(q, 4) if (q < count) {
      let word = at - Index(early) + q * leap;
      quads[q].words.x = from.load32(word);
      if (bytes + early > 4) quads[q].words.y = from.load32(word + 4);
      if (bytes + early > 8) quads[q].words.z = from.load32(word + 8);
      if (bytes + early > 12) quads[q].words.w = from.load32(word + 12);
      if (bytes + early > 16) last[q] = from.load32(word + 16);
    }
    if (early != 0) {
      EACH(q, 4) {
        let words = quads[q].words;
        quads[q].words = words >> 8 * early | uint4(words.yzw, last[q]) << 32 - 8 * early;
      }
    }
  }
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
    [ForceUnroll] for (int e = 0; e < 4; ++e) {
      sums.x += x[e] * y[e];
      sums.y += x[e] * x[e];
      sums.z += y[e] * y[e];
    }
#endif
  }
}

// Decodes the first four elements of a run, and moves the next four into their place.
[ForceInline] Number4 take(inout Quad quad, uint type) {
  let own = quad;
  quad.words.xyz = log_size(type) == 1 ? own.words.zww : own.words.yzw;
  return decode(own, type);
}

[ForceInline] void use_runs(Quad xs[4], Quad ys[4], uint type_a, uint type_b, Metric metric,
                            bool gathering, inout Number4 sums) {
  for (uint used = 0; used < 16; used += 4u << max(log_size(type_a), log_size(type_b))) {
    EACH(q, 4) accumulate(metric, gathering, take(xs[q], type_a), take(ys[q], type_b), sums);
  }
}

// Narrow elements arrive faster than a GPU can branch, so common cases get code without branches.
#define KNOWN(type_a, type_b, known)                                                               \
  if (p.types[0] == type_a && p.types[1] == type_b && p.metric == Metric.known) {                  \
    use_runs(xs, ys, type_a, type_b, Metric.known, false, sums);                                   \
    continue;                                                                                      \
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
      EACH(q, 4) sums += int4(countbits(xs[q].words ^ ys[q].words));
      continue;
    }
#endif
#if defined(PLAIT_HOST) || defined(PLAIT_REFLECTING)
#elif defined(OPS_I32)
    KNOWN(kI8, kI8, Dot)
    KNOWN(kI8, kI8, SquaredEuclidean)
#else
    KNOWN(kF16, kF16, Dot)
    KNOWN(kF16, kF32, Dot)
    KNOWN(kF16, kF16, Cosine)
    KNOWN(kBF16, kBF16, Dot)
    KNOWN(kI8, kI8, Cosine)
#endif
    use_runs(xs, ys, p.types[0], p.types[1], p.metric, plan.gathering != 0, sums);
  }
#endif
  // What is left of dense vectors, and all of any others.
  let step_a = p.steps[0].get();
  let step_b = p.steps[1].get();
  for (uint k = in_runs + 4 * team.lane; k < count; k += 8 * team.lanes) {
    Quad xs[2], ys[2];
    EACH(q, 2) {
      let first = k + 4 * q * team.lanes;
      xs[q] = fetch(a, p.types[0], start_a + Index(first) * step_a, step_a, int(count - first));
      ys[q] = fetch(b, p.types[1], start_b + Index(first) * step_b, step_b, int(count - first));
    }
    [loop] for (int q = 0; q < 2; ++q, xs[0] = xs[1], ys[0] = ys[1]) {
      let x = decode(xs[0], p.types[0]);
      accumulate(p.metric, plan.gathering != 0, x, decode(ys[0], p.types[1]), sums);
    }
  }
#ifdef OPS_I32
  sums = team.sum(sums);
#else
  let rescales = plan.splits == 1 && may_be_out_of_range(p);
  if (rescales) team.prepare_any();
  sums = team.sum(sums);
  if (rescales) {
    let wanted = item < p.walk.rows && is_out_of_range(p, sums.y, sums.z);
    if (team.any(wanted)) sums = team.sum_in_units(p, a, b, start[0], start[1], sums, wanted);
  }
#endif
  if (team.lane == 0 && item < p.walk.rows) plan.finish(p, out, start[2], item, group.y, sums);
}

#ifndef OPS_I32
// Cosines from `plan.splits` partial sums each, and from the vectors where those are out of range.
[shader("compute")] [numthreads(kGroup, 1, 1)]
void gather_cosines(uint group : SV_GroupID, uint thread : SV_GroupIndex, PlaitRaw a, PlaitRaw b,
                    PlaitRaw parts, PlaitRWRaw out, uniform Pairs p, uniform Shares plan) {
  let team = Team(thread, plan.log_lanes, false);
  let item = group * (kGroup >> plan.log_lanes) + team.index;
  let start = p.walk.start_of(item);
  var sums = Number4(0);
  for (uint split = team.lane; split < plan.splits && item < p.walk.rows; split += team.lanes) {
    let first = (Index(item) * Index(plan.splits) + Index(split)) * 4;
    sums += decode(fetch(parts, kNumber, first, 1, 4), kNumber);
  }
  team.prepare_any();
  sums = team.sum(sums);
  let wanted = item < p.walk.rows && is_out_of_range(p, sums.y, sums.z);
  if (team.any(wanted)) sums = team.sum_in_units(p, a, b, start[0], start[1], sums, wanted);
  if (team.lane != 0 || item >= p.walk.rows) return;
  store(out, p.types[2], start[2], cosine_distance(sums.x, sums.y, sums.z));
}
#endif
