// One vector against many that lie side by side, as in a row vector times a matrix. A thread takes
// four neighbouring outputs, so that it too can load several elements at once.
#include "pairs.slang"

static const int kRound = 8;  // Of the depth, that a lane asks for before it uses any.

// Loads the first `count` of the quads that start `step` elements apart.
[ForceInline] void fetch_lines(PlaitRaw from, uint type, Index first, Index step, int count,
                               inout Quad quads[kRound]) {
  let log_bytes = log_size(type);
  let at = first << log_bytes;
  let leap = step << log_bytes;
#define EACH_LINE EACH(n, kRound) if (n < count)
#define FOUR(load, bytes)                                                                          \
  uint4(from.load(at + n * leap), from.load(at + n * leap + bytes),                                \
        from.load(at + n * leap + 2 * bytes), from.load(at + n * leap + 3 * bytes))
  if ((step & 3) == 0 && from.aligned(at, 4u << log_bytes)) {
    EACH(n, kRound) quads[n].packed = true;
    if (log_bytes == 2) { EACH_LINE quads[n].words = from.load128(at + n * leap); }
    else if (log_bytes == 1) { EACH_LINE quads[n].words.xy = from.load64(at + n * leap); }
    else { EACH_LINE quads[n].words.x = from.load32(at + n * leap); }
  } else {
    if (log_bytes == 2) { EACH_LINE quads[n].words = FOUR(load32, 4); }
    else if (log_bytes == 1) { EACH_LINE quads[n].words = FOUR(load16, 2); }
    else { EACH_LINE quads[n].words = FOUR(load8, 1); }
  }
}

// Narrow elements arrive faster than a GPU can branch, so the type is tested once for all quads.
[ForceInline] void decode_all(Quad quads[kRound], uint type, out Number4 values[kRound]) {
#if defined(OPS_F32) && !defined(PLAIT_HOST)
  if (type == kF32) EACH(q, kRound) values[q] = decode(quads[q], kF32);
  else if (type == kF16) EACH(q, kRound) values[q] = decode(quads[q], kF16);
  else if (type == kBF16) EACH(q, kRound) values[q] = decode(quads[q], kBF16);
  else
#endif
#ifndef PLAIT_HOST
  if (type == kI8) EACH(q, kRound) values[q] = decode(quads[q], kI8);
  else
#endif
  EACH(q, kRound) values[q] = decode(quads[q], type);
}

// The walk is over strips of `rows` outputs, four or more. Along one, `a` is dense and `b` stays.
[shader("compute")] [numthreads(kGroup, 1, 1)]
void column_sums(uint2 group : SV_GroupID, uint thread : SV_GroupIndex, PlaitRaw a, PlaitRaw b,
                 PlaitRWRaw out, uniform Pairs p, uniform Shares plan) {
  let team = Team(thread, plan.log_lanes, true);
  let strip = group.x % p.walk.rows;
  let own = 4 * (group.x / p.walk.rows * team.gap + team.index);
  let row = min(own, p.rows - 4);  // The last four overlap those before them.
  let skipped = Index(group.y) * Index(plan.span);
  let count = own < p.rows ? int(min(p.depth.get() - skipped, Index(plan.span))) : 0;
  let start = p.walk.start_of(strip);
  let step_a = p.steps[0].get();
  let step_b = p.steps[1].get();

  Number4 ab = 0, aa = 0;
  Number bb = 0;
  for (int k = int(team.lane) * kRound; k < count; k += int(team.lanes) * kRound) {
    Quad xs[kRound] = {}, ys[kRound / 4];
    fetch_lines(a, p.types[0], start[0] + Index(row) + (skipped + k) * step_a, step_a, count - k, xs);
    EACH(q, kRound / 4) {
      ys[q] = fetch(b, p.types[1], start[1] + (skipped + k + 4 * q) * step_b, step_b, count - k - 4 * q);
    }
    Number4 x[kRound], y[kRound / 4];
    decode_all(xs, p.types[0], x);
    EACH(q, kRound / 4) y[q] = decode(ys[q], p.types[1]);
    if (p.metric == Metric.SquaredEuclidean) {
      EACH(n, kRound) ab += (x[n] - y[n / 4][n % 4]) * (x[n] - y[n / 4][n % 4]);
    } else {
      EACH(n, kRound) ab += x[n] * y[n / 4][n % 4];
    }
#ifndef OPS_I32
    if (p.metric == Metric.Cosine) {
      EACH(n, kRound) aa += x[n] * x[n];
      EACH(q, kRound / 4) bb += dot(y[q], y[q]);
    }
#endif
  }
#ifndef OPS_I32
  let rescales = plan.splits == 1 && may_be_out_of_range(p);
  if (rescales) team.prepare_any();
#endif
  Number4 sums[3] = {ab, aa, Number4(bb)};
  for (int n = 0; n < 3; ++n) {
    var sum = Number4(0);
    if (n == 0 || p.metric == Metric.Cosine) sum = team.sum(sums[0]);
    sums = {sums[1], sums[2], sum};
  }
  var again = false;
#ifndef OPS_I32
  if (rescales) {
    EACH(e, 4) again = again || (own < p.rows && is_out_of_range(p, sums[1][e], sums[2].x));
    again = team.any(again);
  }
#endif
#ifndef PLAIT_WORDS  // A browser allows no barrier after it.
  if (team.lane != 0 && !again) return;
#endif
  for (uint e = 0; e < 4; ++e) {
    var all = Number4(sums[0][e], sums[1][e], sums[2].x, 0);
#ifndef OPS_I32
    if (again) {
      let wanted = own < p.rows && is_out_of_range(p, all.y, all.z);
      all = team.sum_in_units(p, a, b, start[0] + Index(row + e), start[1], all, wanted);
    }
#endif
    if (team.lane == 0 && e >= own - row) {
      let at = start[2] + Index(row + e) * p.out_row.get();
      let item = strip * p.rows + row + e;
      plan.finish(p, out, at, item, group.y, all);
    }
  }
}
