// Sums, extremes and prefix sums along rows. A long row takes several passes, each of which leaves
// one partial result for each split, so the order of the additions depends on the shape alone.
#include "team.slang"

// As in ops/functions.hpp.
enum Fold : uint { Sum, Min, Max }
// What stands at each place of a pass's input or output.
enum Form : uint { Value, Position, Both }

struct Reduction {
  Walk<3> walk;  // The input, the output, and the position of a row's first element.
  Teams teams;
  Wide step, split_step;  // Along a row of the input, and between its partial results.
  Wide divisor;           // The bits of a Number.
  uint position_step;
  uint input_type, output_type;
  Form input, output;
  Fold fold;
}

// The greatest value so far. A NaN is greater than all numbers, and of equals the first counts.
struct Best {
  Number value;
  uint position;  // kNowhere until there is one.

  [ForceInline] [mutating] void offer(Number other, uint place) {
    let nan = is_nan(value);
    let other_nan = is_nan(other);
    let wins = nan || other_nan ? other_nan && (!nan || place < position)
                                : other > value || (other == value && place < position);
    value = wins ? other : value;
    position = wins ? place : position;
  }
}
static const uint kNowhere = 0xffffffff;

#ifdef OPS_I32
[ForceInline] int lowest() { return int(0x80000000); }
[ForceInline] int4 reversed(int4 values) { return ~values; }
#else
[ForceInline] Number lowest() { return -infinity(); }
[ForceInline] Number4 reversed(Number4 values) { return -values; }
#endif

groupshared Number shared_best[kGroup];
groupshared uint shared_positions[kGroup];

[shader("compute")] [numthreads(kGroup, 1, 1)]
void find_extremes(uint group : SV_GroupID, uint thread : SV_GroupIndex, PlaitRaw x, PlaitRWRaw out,
                   uniform Reduction plan) {
  let me = Member(plan.teams, plan.walk.rows, group, thread);
  let start = plan.walk.start_of(me.row);
  let log_bytes = log_size(kNumber);
  Best best = {lowest(), kNowhere};
  for (Index at = me.begin; at < me.end; at += me.pace()) {
    let chunk = me.chunk(at, start[0], plan.step);
    Number4 quads[4] = load<4>(x, plan.input_type, chunk);
    [loop] for (int q = 0; q < 4; ++q) {
      Number4 values = take_first(quads);
      if (plan.fold == Fold.Min) values = reversed(values);
      let first = uint(at) + 4 * me.lane + q * chunk.gap;
      [ForceUnroll] for (int i = 0; i < 4; ++i) {
        if (i >= chunk.count(q)) break;
        uint place = uint(start[2]) + (first + i) * plan.position_step;
        let beside = chunk.start(q) + i * chunk.step + 1;
        if (plan.input == Form.Both) place = x.load32(beside << log_bytes);
        best.offer(values[i], place);
      }
    }
  }

  for (uint reach = me.lanes / 2; reach != 0; reach /= 2) {
    if (me.lane >= reach && me.lane < 2 * reach) {
      shared_best[thread] = best.value;
      shared_positions[thread] = best.position;
    }
    GroupMemoryBarrierWithGroupSync();
    let other = thread + reach * me.gap;
    if (me.lane < reach) best.offer(shared_best[other], shared_positions[other]);
  }
  if (me.idle || me.lane != 0) return;

  let to = start[1] + Index(me.split) * plan.split_step.get();
  if (plan.output == Form.Position) return store_index(out, plan.output_type, to, best.position);
  if (plan.output == Form.Both) out.store32(to + 1 << log_bytes, best.position);
  if (plan.fold == Fold.Min) best.value = reversed(Number4(best.value)).x;
  store(out, plan.output_type, to, best.value);
}

[shader("compute")] [numthreads(kGroup, 1, 1)]
void add_up(uint group : SV_GroupID, uint thread : SV_GroupIndex, PlaitRaw x, PlaitRWRaw out,
            uniform Reduction plan) {
  let me = Member(plan.teams, plan.walk.rows, group, thread);
  let start = plan.walk.start_of(me.row);
  Number4 sums = Number4(0);
  for (Index at = me.begin; at < me.end; at += me.pace()) {
    let quads = load<4>(x, plan.input_type, me.chunk(at, start[0], plan.step));
    sums += quads[0] + quads[1] + (quads[2] + quads[3]);
  }
  Number sum = over_team(me, total(sums), false, 0);
  if (me.idle || me.lane != 0) return;

#if defined(OPS_F64)
  if (plan.divisor.high != 0x3ff00000) sum /= double_of(plan.divisor.low, plan.divisor.high);
#elif !defined(OPS_I32)
  if (plan.divisor.low != 0x3f800000) sum /= asfloat(plan.divisor.low);
#endif
  store(out, plan.output_type, start[1] + Index(me.split) * plan.split_step.get(), sum);
}

struct Scan {
  Walk<3> walk;  // The input, the output, and the sums up to the end of each split.
  Teams teams;
  Wide steps[3];
  uint input_type, output_type;
  uint exclusive;
  uint unused;
}

groupshared Number4 shared_totals[kGroup];

[shader("compute")] [numthreads(kGroup, 1, 1)]
void scan(uint group : SV_GroupID, uint thread : SV_GroupIndex, PlaitRaw x, PlaitRaw carries,
          PlaitRWRaw out, uniform Scan plan) {
  // The last groups first: their input is what the pass before left in the cache.
  let last = plan.teams.blocks * plan.teams.splits - 1;
  let me = Member(plan.teams, plan.walk.rows, last - group, thread);
  let start = plan.walk.start_of(me.row);
  Number carry = 0;
  if (me.split != 0 && !me.idle) {
    carry = load(carries, kNumber, start[2] + Index(me.split - 1) * plan.steps[2].get());
  }
  for (Index at = me.begin; at < me.end; at += me.pace()) {
    Number4 sums[4] = load<4>(x, plan.input_type, me.chunk(at, start[0], plan.steps[0]));
    Number4 totals;
    EACH_QUAD {
      [ForceUnroll] for (int i = 1; i < 4; ++i) sums[q][i] += sums[q][i - 1];
      totals[q] = sums[q].w;
    }
    // The four quads' totals are summed over the lanes side by side.
    shared_totals[thread] = totals;
    GroupMemoryBarrierWithGroupSync();
    for (uint reach = 1; reach < me.lanes; reach *= 2) {
      if (me.lane >= reach) totals += shared_totals[thread - reach * me.gap];
      GroupMemoryBarrierWithGroupSync();
      shared_totals[thread] = totals;
      GroupMemoryBarrierWithGroupSync();
    }
    Number4 before = Number4(0);
    if (me.lane != 0) before = shared_totals[thread - me.gap];
    totals = shared_totals[thread + (me.lanes - 1 - me.lane) * me.gap];
    GroupMemoryBarrierWithGroupSync();
    EACH_QUAD {
      sums[q] = carry + (before[q] + (plan.exclusive != 0 ? Number4(0, sums[q].xyz) : sums[q]));
      carry += totals[q];
    }
    put(out, plan.output_type, me.chunk(at, start[1], plan.steps[1]), sums);
  }
}
