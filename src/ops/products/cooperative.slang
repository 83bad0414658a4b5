// Products of 16-bit floats on a GPU's matrix units, summed in f32. Four subgroups, two across and
// two down, make a square tile of the output. Slabs of the inputs pass through group memory as they
// lie, since a cooperative matrix can be loaded by rows or by columns. A slab is shallow enough for
// the next one to wait in registers beside the sums.
#include "pairs.slang"

using namespace linalg;

extern static const int kUnit;     // The side of the device's matrices.
extern static const int kAcross;   // Units in a row of a subgroup's part.
extern static const int kThreads;

static const int kDown = kAcross;
static const int kSide = 2 * kAcross * kUnit;
static const int kDepth = 32;
// A chunk is eight elements. A line of a slab ends in a spare one, which spreads loads over banks.
static const int kChunks = kSide * kDepth / 8 / kThreads;  // For each thread.
static const int kSlab = kSide * kDepth / 8 + 128;  // It has at most so many lines.

groupshared uint4 slabs[2 * kSlab];  // One for each input.

typealias Unit<T : ICoopElement, let USE : CoopMatMatrixUse> =
    CoopMat<T, MemoryScope.Subgroup, kUnit, kUnit, USE>;
typealias Sum = Unit<float, CoopMatMatrixUse.MatrixAccumulator>;

// A slab's lines, in chunks, where they run along the depth and where along the rows.
static const int kDeepPitch = kDepth / 8 + 1;
static const int kWidePitch = kSide / 8 + 1;

// The host sees to it that an input's lines are dense and a whole number of chunks apart.
struct Loader {
  PlaitRaw raw;
  Index at, lines_bytes, slab_bytes;
  bool by_depth;
  int line, chunk, rows;
  int lines;  // That the group loads at once.
  uint4 next[kChunks];

  [ForceInline] __init(PlaitRaw from, Index start, Index row_step, Index step, uint first_row,
                       uint all_rows, int thread) {
    raw = from;
    by_depth = step == 1;
    line = by_depth ? thread / (kDepth / 8) : thread / (kSide / 8);
    chunk = by_depth ? thread % (kDepth / 8) : thread % (kSide / 8);
    lines = by_depth ? kThreads / (kDepth / 8) : kThreads / (kSide / 8);
    rows = int(all_rows - first_row);
    let pitch = by_depth ? row_step : step;
    at = (start + Index(first_row) * row_step + Index(line) * pitch + Index(chunk * 8)) * 2;
    lines_bytes = pitch * Index(2 * lines);
    slab_bytes = step * Index(2 * kDepth);
  }

  // Of this thread's chunks of a slab: how many elements each has, and the lines that follow the
  // first's. `left` is the depth from the slab's start to the end.
  [ForceInline] int2 present(int left) {
    return by_depth ? int2(left - chunk * 8, rows - line) : int2(rows - chunk * 8, left - line);
  }

  // Loads under a branch would wait for each other, so a chunk that is not there reads the view's
  // first instead. A chunk is read whole: being aligned, it cannot leave the allocation.
  [mutating] [ForceInline] void ask(int left) {
    let size = present(left);
    let early = Index(raw.address & 15);
    [ForceUnroll] for (int n = 0; n < kChunks; ++n) {
      let there = size.x > 0 && n * lines < size.y;
      next[n] = raw.load128(select(there, at + Index(n) * lines_bytes, Index(0)) - early);
    }
  }

  // What lies past the depth is cleared. What lies past the last row reaches no output.
  [mutating] [ForceInline] void keep(int slab, int left) {
    let size = present(left);
    if (!raw.aligned(0, 16)) {
      // A Program was given a view that starts elsewhere than the one it was recorded with.
      [loop] for (int e = min(size.x, 8) - 1; e >= 0; --e) {
        [ForceUnroll] for (int n = 0; n < kChunks; ++n) {
          let bits = n * lines < size.y ? raw.load16(at + Index(n) * lines_bytes + Index(2 * e)) : 0;
          next[n] = next[n] << 16 | uint4(bits, next[n].xyz >> 16);
        }
      }
    }
    at += slab_bytes;
    if (left < kDepth) {
      let kept = size.x - int4(0, 2, 4, 6);
      let mask = select(kept >= 2, uint4(0xffffffff), select(kept == 1, uint4(0xffff), uint4(0)));
      [ForceUnroll] for (int n = 0; n < kChunks; ++n) next[n] &= n * lines < size.y ? mask : uint4(0);
    }
    let pitch = by_depth ? kDeepPitch : kWidePitch;
    [ForceUnroll] for (int n = 0; n < kChunks; ++n) {
      slabs[slab * kSlab + (line + n * lines) * pitch + chunk] = next[n];
    }
  }

  // The units from `row` on, at depth `k` of a slab.
  [ForceInline] void read<T : ICoopElement, let USE : CoopMatMatrixUse, let N : int>(
      int slab, int row, int k, out Unit<T, USE> units[N]) {
#define READ(layout, place, pitch)                                                                 \
  [ForceUnroll] for (int n = 0; n < N; ++n, row += kUnit) {                                        \
    units[n] = Unit<T, USE>.Load<CoopMatMatrixLayout.layout>(slabs, slab * kSlab + place, pitch);  \
  }
    if (by_depth) {
      if (USE == CoopMatMatrixUse.MatrixA) READ(RowMajor, row * kDeepPitch + k / 8, kDeepPitch)
      else READ(ColumnMajor, row * kDeepPitch + k / 8, kDeepPitch)
    } else {
      if (USE == CoopMatMatrixUse.MatrixA) READ(ColumnMajor, k * kWidePitch + row / 8, kWidePitch)
      else READ(RowMajor, k * kWidePitch + row / 8, kWidePitch)
    }
  }
}

[shader("compute")] [numthreads(kThreads, 1, 1)]
void cooperative<T : ICoopElement>(uint3 group : SV_GroupID, uint thread : SV_GroupIndex,
                                   PlaitRaw a, PlaitRaw b, PlaitRWRaw out, uniform Pairs p) {
  int depth;
  let start = p.start_of(group, depth);
  let corner = p.corner_of(group.x, kSide);
  let subgroup = int(subgroup_index());
  let part = int2(subgroup % 2 * kAcross, subgroup / 2 * kDown) * kUnit;
  var x = Loader(a, start[0], p.lines[0].get(), p.steps[0].get(), corner.y, p.rows, int(thread));
  var y = Loader(b, start[1], p.lines[1].get(), p.steps[1].get(), corner.x, p.columns, int(thread));
  Sum sums[kDown * kAcross];
  [ForceUnroll] for (int n = 0; n < kDown * kAcross; ++n) sums[n] = Sum(0.0);

  x.ask(depth);
  y.ask(depth);
  for (int left = depth; left > 0; left -= kDepth) {
    x.keep(0, left);
    y.keep(1, left);
    GroupMemoryBarrierWithGroupSync();
    x.ask(left - kDepth);
    y.ask(left - kDepth);
    [unroll] for (int k = 0; k < kDepth; k += kUnit) {
      Unit<T, CoopMatMatrixUse.MatrixA> xs[kDown];
      Unit<T, CoopMatMatrixUse.MatrixB> ys[kAcross];
      x.read(0, part.y, k, xs);
      y.read(1, part.x, k, ys);
      [ForceUnroll] for (int n = 0; n < kDown * kAcross; ++n) {
        sums[n] = coopMatMulAdd<float, false>(xs[n / kAcross], ys[n % kAcross], sums[n]);
      }
    }
    GroupMemoryBarrierWithGroupSync();
  }

  // The sums leave through group memory, one row of units from each part at a time.
  static const int kPitch = kSide / 4 + 1;
  [loop] for (int i = 0; i < kDown; ++i) {
    [ForceUnroll] for (int j = 0; j < kAcross; ++j) {
      let first = subgroup / 2 * kUnit * kPitch + (part.x + j * kUnit) / 4;
      sums[j].Store<CoopMatMatrixLayout.RowMajor>(slabs, first, kPitch);
    }
    [ForceUnroll] for (int n = kAcross; n < kDown * kAcross; ++n) sums[n - kAcross] = sums[n];
    GroupMemoryBarrierWithGroupSync();
    [loop] for (uint n = thread; n < kUnit * kSide / 2; n += kThreads) {
      let line = n / (kSide / 4);
      let at = corner + uint2(n * 4 % kSide, (line / kUnit * kDown + i) * kUnit + line % kUnit);
      p.write(out, start[2], at, asfloat(slabs[line * kPitch + n % (kSide / 4)]));
    }
    GroupMemoryBarrierWithGroupSync();
  }
}

uint subgroup_index() {
  return spirv_asm {
    OpCapability GroupNonUniform;
    result:$$uint = OpLoad builtin(SubgroupId:uint);
  };
}
