// The kernels that the GPU back ends need for themselves. They are compiled when Plait is built, and
// built_ins.hpp has their argument blocks.
#include "../../compiler/slang/raw.slang"

// 64-bit numbers. WGSL reads only their low halves, which is enough for a binding.
#ifdef PLAIT_WORDS
typealias Count = uint;
struct Long { Count value; uint high; }
#else
typealias Count = uint64_t;
struct Long { Count value; }
#endif

struct Axis {
  Long extent;
  Long source_stride;  // Strides wrap around, so they may be negative.
  Long target_stride;
}

struct Job {
  Long cells;
  Long cells_in_run;
  Long quads_in_run;
  Long run_bytes;
  uint threads;
  uint period;
  uint rank;
  uint unused;
  uint pattern[20];
  Axis axes[8];
}

// Divides `number` and returns the remainder. No GPU has a 64-bit division.
[ForceInline]
Count split(inout Count number, Count divisor) {
  let whole = number;
  if (number < divisor) {
    number = 0;
  } else if (number == uint(number)) {
    number = uint(number) / uint(divisor);
  } else {
    number /= divisor;
  }
  return whole - number * divisor;
}

// Where a byte of a run lies in the pattern.
[ForceInline]
uint phase_of(Count byte, uint period) {
  return (period & period - 1) == 0 ? uint(byte) & period - 1 : uint(split(byte, period));
}

// The 1 to 4 bytes at `at`, in the low end of a word.
[ForceInline]
uint load_bytes(PlaitRaw source, Index at, uint count) {
  if (count == 4 && source.aligned(at, 4)) return source.load32(at);
  if (count == 2 && source.aligned(at, 2)) return source.load16(at);
  uint bits = source.load8(at);
  [ForceUnroll] for (uint byte = 1; byte < 4; ++byte) {
    if (byte < count) bits |= source.load8(at + Index(byte)) << 8 * byte;
  }
  return bits;
}

// The bytes lie within one aligned word.
[ForceInline]
void store_bytes(PlaitRWRaw target, Index at, uint count, uint bits) {
  if (count == 4) return target.store32(at, bits);
  if (count == 2 && target.aligned(at, 2)) return target.store16(at, bits);
  [ForceUnroll] for (uint byte = 0; byte < 3; ++byte) {
    if (byte < count) target.store8(at + Index(byte), bits >> 8 * byte);
  }
}

// Whether a thread goes on to later cells. On CUDA that would take so many registers that fewer
// threads fit, so there the grid has further rows of threads.
#ifdef PLAIT_CUDA
static const bool kLoops = false;
#else
static const bool kLoops = true;
#endif

// Any copy or fill. A run is cut into cells: first its quads of 16 bytes, if it has any, and then
// the aligned words of the target that the rest of it touches. A thread writes one cell at a time.
[shader("compute")] [numthreads(256, 1, 1)]
void transfer(uint3 id : SV_DispatchThreadID, uniform PlaitRaw source, uniform PlaitRWRaw target,
              uniform Job job) {
  let cells = job.cells.value;
  for (Count cell = Count(id.y) * job.threads + id.x; cell < cells;
       cell = kLoops ? cell + job.threads : cells) {
    Count rest = cell;
    let column = split(rest, job.cells_in_run.value);
    Index from = 0;
    Index to = 0;
    for (uint axis = 0; axis < job.rank && rest != 0; ++axis) {
      let index = split(rest, job.axes[axis].extent.value);
      from += Index(index * job.axes[axis].source_stride.value);
      to += Index(index * job.axes[axis].target_stride.value);
    }

#ifndef PLAIT_WORDS
    if (column < job.quads_in_run.value) {
      let first = 16 * column;
      uint4 quad;
      if (job.period == 0) {
        quad = source.load128(from + Index(first));
      } else {
        let word = phase_of(first, job.period) / 4;
        [ForceUnroll] for (uint lane = 0; lane < 4; ++lane) quad[lane] = job.pattern[word + lane];
      }
      target.store128(to + Index(first), quad);
      continue;
    }
#endif

    // The bytes [first, end) of the run. It starts `lead` bytes into its first word.
    let lead = target.address + uint(to) & 3;
    let start = 12 * job.quads_in_run.value + 4 * column;
    let first = column == 0 ? 0 : start - lead;
    let end = min(start + 4 - lead, job.run_bytes.value);
    if (first >= end) continue;
    let count = uint(end - first);
    uint bits;
    if (job.period == 0) {
      bits = load_bytes(source, from + Index(first), count);
    } else {
      let phase = phase_of(first, job.period);
      let shift = phase % 4 * 8;
      bits = job.pattern[phase / 4] >> shift;
      if (shift != 0) bits |= job.pattern[phase / 4 + 1] << 32 - shift;
    }
    store_bytes(target, to + Index(first), count, bits);
  }
}

struct Pieces {
  uint3 at_most;
  uint3 limit;
  uint3 count;
  uint3 unused;
}

// Turns the counts of an indirect grid into those of the pieces that it is launched in, which are
// within the device's limit. Each thread writes the three counts of one piece.
[shader("compute")] [numthreads(4, 4, 4)]
void clamp_counts(uint3 piece : SV_DispatchThreadID, uniform PlaitRaw asked,
                  uniform PlaitRWRaw clamped, uniform Pieces pieces) {
  let wanted = min(uint3(asked.load32(0), asked.load32(4), asked.load32(8)), pieces.at_most);
  let first = piece * pieces.limit;
  uint3 groups = min(max(wanted, first) - first, pieces.limit);
  if (any(groups == 0)) groups = 0;
  let number = (piece.z * pieces.count.y + piece.y) * pieces.count.x + piece.x;
  [ForceUnroll] for (int axis = 0; axis < 3; ++axis) {
    clamped.store32(12 * Index(number) + 4 * axis, groups[axis]);
  }
}

struct Test {
  uint2 mask;
  uint bytes;
  uint at_most;
  uint2 node;
  uint turns_at;
  uint entry, first, last, after, next;
}

#ifdef PLAIT_CUDA
// CUDA has its own code for this. The body only keeps Slang from dropping or inlining the call.
[noinline] void plait_tell_conditional_node(uint low, uint high, uint runs) {
  printf("%u %u %u", low, high, runs);
}
#endif

// Tests a loop's condition if the loop starts here or a turn has just ended, and counts the turn if
// there is to be one.
[shader("compute")] [numthreads(1, 1, 1)]
void test_condition(uniform PlaitRaw condition, uniform PlaitRWRaw state, uniform Test test) {
  uint2 bits = 0;
  [ForceUnroll] for (uint byte = 0; byte < 8; ++byte) {
    if (byte < test.bytes) bits[byte / 4] |= condition.load8(Index(byte)) << byte % 4 * 8;
  }
  let has_run = state.load32(0) != 0;
  uint due = state.load32(12);
  uint turns = state.load32(Index(test.turns_at));

  let starts = test.entry == 0xffffffff || due == test.entry;
  if (starts || (has_run && due == test.last)) {
    if (starts) turns = 0;
    let goes_on = any((bits & test.mask) != 0) && turns < test.at_most;
    due = goes_on ? test.first : test.after;
    state.store32(12, due);
    state.store32(Index(test.turns_at), turns + 1);
  }
  let counts = due == test.next ? 0xffffffff : 0;
  [ForceUnroll] for (int axis = 0; axis < 3; ++axis) state.store32(4 * axis, counts);
#ifdef PLAIT_CUDA
  if (any(test.node != 0)) plait_tell_conditional_node(test.node.x, test.node.y, counts & 1);
#endif
}
