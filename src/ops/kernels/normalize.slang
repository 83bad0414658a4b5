// Softmax and the norms. A team gathers a row's statistics and then writes it. The last chunk stays
// in registers, so a row of up to 4,096 elements is read once.
#define OPS_FLOATING
#include "functions.slang"
#include "walk.slang"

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

groupshared Number shared_values[kGroup];
groupshared Number shared_partials[kGroup];

// The sum, or the maximum, over a team. Every lane gets the same bits.
[ForceInline] Number over_team(Member me, Number own, bool maximum) {
  let first = me.thread - me.lane * me.gap;
  let parts = min(me.lanes, 16u);
  Number result = own;
  shared_values[me.thread] = own;
  GroupMemoryBarrierWithGroupSync();
  if (me.lane < parts) {
    for (uint lane = me.lane + parts; lane < me.lanes; lane += parts) {
      let other = shared_values[first + lane * me.gap];
      result = maximum ? max(result, other) : result + other;
    }
    shared_partials[me.thread] = result;
  }
  GroupMemoryBarrierWithGroupSync();
  result = shared_partials[first];
  for (uint lane = 1; lane < parts; ++lane) {
    let other = shared_partials[first + lane * me.gap];
    result = maximum ? max(result, other) : result + other;
  }
  return result;
}

[ForceInline] Number total(Number4 v) { return v.x + v.y + (v.z + v.w); }
[ForceInline] Number4 exp_of(Number4 v) { return OPS_MAP(Number4, exp_of, v); }
// What to subtract before exp. While all is -infinity, that must give no NaN.
[ForceInline] Number shift_for(Number peak) { return peak == -infinity() ? 0 : peak; }

#define EACH_QUAD [ForceUnroll] for (int q = 0; q < 4; ++q)
#define LOAD_CHUNK                                                                                 \
  FETCH_CHUNK(x, plan.types[0], start[0], plan.steps[0].get())                                     \
  EACH_QUAD values[q] = decode(quads[q], plan.types[0]);

[ForceInline] Number4 parameters(PlaitRaw from, uint type, Wide step, Index first, int count) {
  return decode(fetch(from, type, first * step.get(), step.get(), count), type);
}

[shader("compute")] [numthreads(kGroup, 1, 1)]
void normalize_rows(uint group : SV_GroupID, uint thread : SV_GroupIndex, PlaitRaw x,
                    PlaitRaw weight, PlaitRaw bias, PlaitRWRaw out, uniform Plan plan) {
  let me = Member(plan.teams, plan.walk.rows, group, thread);
  let start = plan.walk.start_of(me.row);
  let softmax = plan.norm <= Norm.LogSoftmax;
  // Of this thread's elements: their maximum and the sum of exp(x - it), or else their mean and the
  // sum of (x - it)^2.
  Number centre = softmax ? -infinity() : 0, spread = 0, seen = 0;
  Number4 values[4] = {};
  Index last = 0;
  for (Index at = 0; at < me.end; at += me.chunk()) {
    LOAD_CHUNK
    last = at;
    Number4 sums = Number4(0);
    if (softmax) {
      Number4 peaks = Number4(centre);
      EACH_QUAD {
        values[q] = pad(values[q], me.count(at, q), -infinity());
        peaks = max(peaks, values[q]);
      }
      let peak = max(max(peaks.x, peaks.y), max(peaks.z, peaks.w));
      EACH_QUAD sums += exp_of(values[q] - shift_for(peak));
      spread = spread * exp_of(centre - shift_for(peak)) + total(sums);
      centre = peak;
    } else {
      int count = 0;
      EACH_QUAD {
        count += clamp(me.count(at, q), 0, 4);
        sums += values[q];
      }
      let mean = plan.norm == Norm.Layer ? total(sums) / Number(max(count, 1)) : 0;
      sums = Number4(0);
      EACH_QUAD {
        let deviation = pad(values[q] - mean, me.count(at, q), 0);
        sums += deviation * deviation;
      }
      let share = Number(count) / max(seen + Number(count), 1);
      let change = mean - centre;
      spread += total(sums) + seen * share * change * change;
      centre += change * share;
      seen += Number(count);
    }
  }

  let length = Number(me.end);
  Number middle = 0;
  if (plan.norm != Norm.Rms) middle = over_team(me, softmax ? centre : centre * seen / length, softmax);
  if (softmax) {
    middle = shift_for(middle);
    spread *= exp_of(centre - middle);
  } else {
    spread += seen * (centre - middle) * (centre - middle);
  }
  spread = over_team(me, spread, false);
  let scale = plan.norm == Norm.Softmax      ? 1 / spread
              : plan.norm == Norm.LogSoftmax ? log_of(spread)
                                             : 1 / sqrt(spread / length + Number(plan.epsilon));

  for (Index at = last; at >= 0; at -= me.chunk()) {
    if (at != last) { LOAD_CHUNK }
    EACH_IN_TURN {
      let first = at + me.offset(q);
      let count = me.count(at, q);
      Number4 result = take_first(values) - middle;
      if (plan.norm == Norm.Softmax) result = exp_of(result);
      result = plan.norm == Norm.LogSoftmax ? result - scale : result * scale;
      if (plan.types[2] != kNone) result *= parameters(weight, plan.types[2], plan.steps[2], first, count);
      if (plan.types[3] != kNone) result += parameters(bias, plan.types[3], plan.steps[3], first, count);
      put(out, plan.types[1], start[1] + first * plan.steps[1].get(), plan.steps[1].get(), count, result);
    }
  }
}
