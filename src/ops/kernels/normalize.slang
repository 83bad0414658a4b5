// Softmax and the norms. A team gathers a row's statistics and then writes it. The last chunk stays
// in registers, so a row of up to 4,096 elements is read once.
#define OPS_FLOATING
#include "ranges.slang"
#include "team.slang"

// As in ops/norms.hpp.
enum Norm : uint { Softmax, LogSoftmax, Layer, Rms }

struct Plan {
  Walk<2> walk;
  Teams teams;
  Wide steps[4];  // The input, the output, the weights and the biases.
  uint types[4];
  Norm norm;
  float epsilon;
}

#if defined(PLAIT_CUDA) && defined(OPS_F32)
// The target has its own, quicker code for a function of this name. Slang would inline a body
// that is one call.
[noinline] float plait_quick_exp(float x) { return exp2(x * 1.442695); }
[ForceInline] Number4 exp_of(Number4 v) { return OPS_MAP(Number4, plait_quick_exp, v); }
#else
[ForceInline] Number4 exp_of(Number4 v) { return exp(v); }
#endif
// What to subtract before exp. While all is -infinity, that must give no NaN.
[ForceInline] Number shift_for(Number peak) { return peak == -infinity() ? 0 : peak; }

// Of one thread's elements: their maximum and the sum of exp(x - it), or else their mean and the sum
// of (x - it)^2.
struct Tally {
  Number centre, spread, seen;

  [ForceInline] [mutating] void add_exponentials(inout Number4 values[4], Chunk chunk) {
    Number4 peaks = Number4(centre), sums = Number4(0);
    EACH_QUAD {
      values[q] = pad(values[q], chunk.count(q), -infinity());
      peaks = max(peaks, values[q]);
    }
    let peak = max(max(peaks.x, peaks.y), max(peaks.z, peaks.w));
    EACH_QUAD sums += exp_of(values[q] - shift_for(peak));
    spread = spread * exp(centre - shift_for(peak)) + total(sums);
    centre = peak;
  }

  [ForceInline] [mutating] void add_squares(Number4 values[4], Chunk chunk, bool centres) {
    Number4 sums = Number4(0);
    int count = 0;
    EACH_QUAD {
      count += clamp(chunk.count(q), 0, 4);
      sums += values[q];
    }
    let mean = centres ? total(sums) / Number(max(count, 1)) : 0;
    sums = Number4(0);
    EACH_QUAD {
      let deviation = pad(values[q] - mean, chunk.count(q), 0);
      sums += deviation * deviation;
    }
    let share = Number(count) / max(seen + Number(count), 1);
    let change = mean - centre;
    spread += total(sums) + seen * share * change * change;
    centre += change * share;
    seen += Number(count);
  }
}

// Of a row whose squared deviations from `middle` have this mean, epsilon included. Around a middle
// that could not grow, deviations are zero or large enough.
[ForceInline] Number unit_for_row(Number spread, Number variance, Number middle) {
  if (is_too_large(spread)) return power_of_two(kShrink);
  return is_too_small(variance) && is_below(middle, kLeastMiddle) ? power_of_two(kGrow) : 1;
}

// A row's statistics, and what its last chunk left in registers.
struct Row {
  Number4 values[4];
  Index last;
  Number middle, spread;

  // Takes the elements times `unit`. Returns whether the row may be out of range.
  [ForceInline] [mutating] bool gather(Member me, Plan plan, PlaitRaw x, Index start, Number unit,
                                       bool rescales) {
    let softmax = plan.norm <= Norm.LogSoftmax;
    let length = Number(me.end);
    Tally own = {softmax ? -infinity() : 0, 0, 0};
    for (Index at = 0; at < me.end; at += me.pace()) {
      let chunk = me.chunk(at, start, plan.steps[0]);
      values = load<4>(x, plan.types[0], chunk);
      last = at;
      if (softmax) {
        own.add_exponentials(values, chunk);
      } else {
        EACH_QUAD values[q] *= unit;
        own.add_squares(values, chunk, plan.norm == Norm.Layer);
      }
    }
    if (plan.norm != Norm.Rms) {
      middle = over_team(me, softmax ? own.centre : own.centre * own.seen / length, softmax, 0);
    }
    if (softmax) {
      middle = shift_for(middle);
      own.spread *= exp(own.centre - middle);
    } else {
      own.spread += own.seen * (own.centre - middle) * (own.centre - middle);
    }
    // A row is out of range only if some thread's part of it looks so.
    let alarmed = rescales && own.seen != 0 &&
                  (is_too_large(own.spread) || is_too_small(own.spread / length + Number(plan.epsilon)));
    if (alarmed) raise_alarm(me);
    spread = over_team(me, own.spread, false, 1);
    return rescales && any_alarm(me, alarmed);
  }
}

// `x_again` is the same view as `x`, so that fusion can tell the first load of an element.
[shader("compute")] [numthreads(kGroup, 1, 1)]
void normalize_rows(uint group : SV_GroupID, uint thread : SV_GroupIndex, PlaitRaw x,
                    PlaitRaw x_again, PlaitRaw weight, PlaitRaw bias, PlaitRWRaw out,
                    uniform Plan plan) {
  let me = Member(plan.teams, plan.walk.rows, group, thread);
  let start = plan.walk.start_of(me.row);
  let rescales = plan.norm > Norm.LogSoftmax && has_wide_range(plan.types[0]);
  let length = Number(me.end);
  if (rescales) clear_alarm(me);
  Number unit = 1, epsilon = Number(plan.epsilon);
  Row row = {};
  // As a loop of two turns, this would take 128 registers on CUDA.
  if (row.gather(me, plan, x, start[0], 1, rescales)) {
    unit = unit_for_row(row.spread, row.spread / length + epsilon, row.middle);
    if (epsilon != 0 && unit != 1) epsilon = max(epsilon * unit * unit, power_of_two(1 - kBias));
    row.gather(me, plan, x_again, start[0], unit, false);
  }
  var values = row.values;
  let last = row.last;
  let middle = row.middle;
  let spread = row.spread;
  let scale = plan.norm == Norm.Softmax      ? 1 / spread
              : plan.norm == Norm.LogSoftmax ? log(spread)
                                             : 1 / sqrt(spread / length + epsilon);

  for (Index at = last; at >= 0; at -= me.pace()) {
    if (at != last) {
      values = load<4>(x_again, plan.types[0], me.chunk(at, start[0], plan.steps[0]));
      if (unit != 1) EACH_QUAD values[q] *= unit;
    }
    EACH_QUAD values[q] -= middle;
    if (plan.norm == Norm.Softmax) EACH_QUAD values[q] = exp_of(values[q]);
    if (plan.norm == Norm.LogSoftmax) EACH_QUAD values[q] -= scale;
    else EACH_QUAD values[q] *= scale;
    if (plan.types[2] != kNone) {
      let weights = load<4>(weight, plan.types[2], me.chunk(at, 0, plan.steps[2]));
      EACH_QUAD values[q] *= weights[q];
    }
    if (plan.types[3] != kNone) {
      let biases = load<4>(bias, plan.types[3], me.chunk(at, 0, plan.steps[3]));
      EACH_QUAD values[q] += biases[q];
    }
    put(out, plan.types[1], me.chunk(at, start[1], plan.steps[1]), values);
  }
}
