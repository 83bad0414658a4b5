// One vector against many that lie side by side, as in a row vector times a matrix. A thread takes
// four neighbouring outputs, so that it too can load several elements at once.
#include "pairs.slang"

static const int kRound = 8;  // Of the depth, that a lane asks for before it uses any.

// The walk is over strips of `rows` outputs, along which `b` stays the same.
[shader("compute")] [numthreads(kGroup, 1, 1)]
void column_sums(uint2 group : SV_GroupID, uint thread : SV_GroupIndex, PlaitRaw a, PlaitRaw b,
                 PlaitRWRaw out, uniform Pairs p, uniform Shares plan) {
  let team = Team(thread, plan.log_lanes, true);
  let strip = group.x % p.walk.rows;
  let row = 4 * (group.x / p.walk.rows * team.gap + team.index);
  let rows = row < p.rows ? int(min(p.rows - row, 4)) : 0;
  let skipped = Index(group.y) * Index(plan.span);
  let count = int(min(p.depth.get() - skipped, Index(plan.span)));
  let start = p.walk.start_of(strip);
  let step = p.steps[0].get();
  let log_bytes = log_size(p.types[0]);

  Number4 ab = 0, aa = 0;
  Number bb = 0;
  for (int k = int(team.lane) * kRound; k < count; k += int(team.lanes) * kRound) {
    let first = start[0] + Index(row) * p.lines[0].get() + (skipped + k) * step;
    Quad xs[kRound] = {};
#define EACH_LINE [ForceUnroll] for (int n = 0; n < kRound; ++n)
    if (rows == 4 && k + kRound <= count && p.lines[0].get() == 1 && (step & 3) == 0 &&
        a.aligned(first << log_bytes, 4u << log_bytes)) {
      EACH_LINE xs[n].packed = true;
      if (log_bytes == 2) EACH_LINE xs[n].words = a.load128((first + n * step) * 4);
      else if (log_bytes == 1) EACH_LINE xs[n].words.xy = a.load64((first + n * step) * 2);
      else EACH_LINE xs[n].words.x = a.load32(first + n * step);
    } else {
      // An element past the last row is read again in its place, and its sum is dropped.
      let last = max(rows, 1) - 1;
      let line = p.lines[0].get();
      let lines = rows == 0 ? 0 : count - k;
#define EACH_ELEMENT(load, bytes)                                                                  \
  [unroll] for (int n = 0; n < kRound; ++n) if (n < lines) {                                       \
    [ForceUnroll] for (int e = 0; e < 4; ++e) {                                                    \
      xs[n].words[e] = a.load((first + n * step + min(e, last) * line) * bytes);                   \
    }                                                                                              \
  }
      if (log_bytes == 2) { EACH_ELEMENT(load32, 4) }
      else if (log_bytes == 1) { EACH_ELEMENT(load16, 2) }
      else { EACH_ELEMENT(load8, 1) }
    }
    Number4 ys[kRound / 4];
    [ForceUnroll] for (int q = 0; q < kRound / 4; ++q) {
      let at = start[1] + (skipped + k + 4 * q) * p.steps[1].get();
      ys[q] = decode(fetch(b, p.types[1], at, p.steps[1].get(), count - k - 4 * q), p.types[1]);
    }
    EACH_LINE {
      let x = decode(xs[n], p.types[0]);
      let y = ys[n / 4][n % 4];
      if (p.metric == Metric.Dot) {
        ab += x * y;
      } else if (p.metric == Metric.SquaredEuclidean) {
        ab += (x - y) * (x - y);
      } else {
        ab += x * y;
        aa += x * x;
        bb += y * y;
      }
    }
  }
  ab = team.sum(ab);
  if (p.metric == Metric.Cosine) {
    aa = team.sum(aa);
    bb = team.sum(Number4(bb)).x;
  }
  for (int e = 0; e < (team.lane == 0 ? rows : 0); ++e, ab = ab.yzwx, aa = aa.yzwx) {
    let at = start[2] + Index(row + e) * p.out_row.get();
    plan.finish(p, out, at, strip * p.rows + row + e, group.y, Number4(ab.x, aa.x, bb, 0));
  }
}
