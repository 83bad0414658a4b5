// Products of 16-bit floats on a GPU's matrix units, summed in f32. Four subgroups make a square
// tile of the output, each a quarter of it. Slabs of the inputs pass through group memory as they
// lie, since a cooperative matrix can be loaded by rows or by columns.
#include "pairs.slang"

using namespace linalg;

extern static const int kUnit;      // The side of the device's matrices.
extern static const int kUnits;     // Along one side of a subgroup's quarter.
extern static const int kThreads;   // Four subgroups.

static const int kSide = 2 * kUnits * kUnit;
static const int kDepth = 32;
// A chunk is eight elements. A line of a slab ends in a spare one, which spreads loads over banks.
static const int kChunks = kSide * kDepth / 8 / kThreads;  // For each thread.
static const int kSlab = kSide * (kDepth / 8 + 1);

groupshared uint4 slabs[4 * kSlab];  // Two of each input.

typealias Sum = CoopMat<float, MemoryScope.Subgroup, kUnit, kUnit, CoopMatMatrixUse.MatrixAccumulator>;

// The host sees to it that lines are dense and a whole number of chunks apart.
struct Loader<let BY_DEPTH : bool> {
  static const int kLine = (BY_DEPTH ? kDepth : kSide) / 8;
  static const int kPitch = kLine + 1;
  static const int kLines = kThreads / kLine;  // That the group loads at once.

  PlaitRaw raw;
  Index at, lines_bytes, slab_bytes;
  int line, chunk, rows;
  bool aligned;
  uint4 next[kChunks];

  [ForceInline] __init(PlaitRaw from, Index start, Index row_step, Index step, uint first_row,
                       uint all_rows, uint thread) {
    raw = from;
    line = int(thread) / kLine;
    chunk = int(thread) % kLine;
    rows = int(all_rows - first_row);
    let pitch = BY_DEPTH ? row_step : step;
    at = (start + Index(first_row) * row_step + Index(line) * pitch + Index(chunk * 8)) * 2;
    lines_bytes = pitch * Index(2 * kLines);
    slab_bytes = step * Index(2 * kDepth);
    aligned = raw.aligned(0, 16);
  }

  // `left` is the depth from the slab's start to the end. A chunk is read whole if it starts in the
  // matrix: being aligned, it cannot leave the allocation.
  [mutating] [ForceInline] void next_slab(int left) {
    let along = (BY_DEPTH ? left : rows) - chunk * 8;
    let lines = along > 0 ? (BY_DEPTH ? rows : left) - line : 0;
    [ForceUnroll] for (int n = 0; n < kChunks; ++n) next[n] = uint4(0);
    if (aligned) {
      [ForceUnroll] for (int n = 0; n < kChunks; ++n) {
        if (n * kLines < lines) next[n] = raw.load128(at + Index(n) * lines_bytes);
      }
    } else {
      // A Program was given a view that starts elsewhere than the one it was recorded with.
      for (int e = 7; e >= 0; --e) {
        [ForceUnroll] for (int n = 0; n < kChunks; ++n) {
          uint bits = 0;
          if (n * kLines < lines && e < along) {
            bits = raw.load16(at + Index(n) * lines_bytes + Index(2 * e));
          }
          next[n] = next[n] << 16 | uint4(bits, next[n].xyz >> 16);
        }
      }
    }
    at += slab_bytes;
  }

  // What lies past the depth is cleared. What lies past the last row reaches no output.
  [mutating] [ForceInline] void keep(int slab, int left) {
    if (BY_DEPTH && left < kDepth) {
      let kept = left - chunk * 8 - int4(0, 2, 4, 6);
      let mask = select(kept >= 2, uint4(0xffffffff), select(kept == 1, uint4(0xffff), uint4(0)));
      [ForceUnroll] for (int n = 0; n < kChunks; ++n) next[n] &= mask;
    }
    [ForceUnroll] for (int n = 0; n < kChunks; ++n) {
      slabs[slab * kSlab + (line + n * kLines) * kPitch + chunk] = next[n];
    }
  }

  [ForceInline]
  static CoopMat<T, MemoryScope.Subgroup, kUnit, kUnit, USE> unit<T : ICoopElement,
      let USE : CoopMatMatrixUse>(int slab, int row, int k) {
    typealias M = CoopMat<T, MemoryScope.Subgroup, kUnit, kUnit, USE>;
    let first = slab * kSlab + (BY_DEPTH ? row * kPitch + k / 8 : k * kPitch + row / 8);
    if (BY_DEPTH == (USE == CoopMatMatrixUse.MatrixA)) {
      return M.Load<CoopMatMatrixLayout.RowMajor>(slabs, first, kPitch);
    }
    return M.Load<CoopMatMatrixLayout.ColumnMajor>(slabs, first, kPitch);
  }
}

[ForceInline]
void multiply<T : ICoopElement, let A_BY_DEPTH : bool, let B_BY_DEPTH : bool>(
    PlaitRaw a, PlaitRaw b, Pairs p, Index start[3], uint2 corner, int2 quarter, uint thread,
    inout Sum sums[kUnits * kUnits]) {
  var x = Loader<A_BY_DEPTH>(a, start[0], p.lines[0].get(), p.steps[0].get(), corner.y, p.rows, thread);
  var y = Loader<B_BY_DEPTH>(b, start[1], p.lines[1].get(), p.steps[1].get(), corner.x, p.columns, thread);
  var left = int(p.depth.low);
  x.next_slab(left);
  y.next_slab(left);
  for (int slab = 0; left > 0; slab ^= 2) {
    x.keep(slab, left);
    y.keep(slab + 1, left);
    GroupMemoryBarrierWithGroupSync();
    left -= kDepth;
    x.next_slab(left);
    y.next_slab(left);
    [ForceUnroll] for (int k = 0; k < kDepth; k += kUnit) {
      CoopMat<T, MemoryScope.Subgroup, kUnit, kUnit, CoopMatMatrixUse.MatrixB> right[kUnits];
      [ForceUnroll] for (int j = 0; j < kUnits; ++j) {
        right[j] = Loader<B_BY_DEPTH>.unit<T, CoopMatMatrixUse.MatrixB>(slab + 1, quarter.x + j * kUnit, k);
      }
      [ForceUnroll] for (int i = 0; i < kUnits; ++i) {
        let unit = Loader<A_BY_DEPTH>.unit<T, CoopMatMatrixUse.MatrixA>(slab, quarter.y + i * kUnit, k);
        [ForceUnroll] for (int j = 0; j < kUnits; ++j) {
          sums[i * kUnits + j] = coopMatMulAdd<float, false>(unit, right[j], sums[i * kUnits + j]);
        }
      }
    }
  }
}

[shader("compute")] [numthreads(kThreads, 1, 1)]
void cooperative<T : ICoopElement>(uint2 group : SV_GroupID, uint thread : SV_GroupIndex, PlaitRaw a,
                                   PlaitRaw b, PlaitRWRaw out, uniform Pairs p) {
  let start = p.walk.start_of(group.y);
  let corner = p.corner_of(group.x, kSide);
  let subgroup = int(subgroup_index());
  let quarter = int2(subgroup % 2, subgroup / 2) * (kSide / 2);
  Sum sums[kUnits * kUnits];
  [ForceUnroll] for (int n = 0; n < kUnits * kUnits; ++n) sums[n] = Sum(0.0);
  if (p.steps[0].get() == 1) {
    if (p.steps[1].get() == 1) multiply<T, true, true>(a, b, p, start, corner, quarter, thread, sums);
    else multiply<T, true, false>(a, b, p, start, corner, quarter, thread, sums);
  } else {
    if (p.steps[1].get() == 1) multiply<T, false, true>(a, b, p, start, corner, quarter, thread, sums);
    else multiply<T, false, false>(a, b, p, start, corner, quarter, thread, sums);
  }

  // The sums leave through group memory, one row of units from each quarter at a time.
  static const int kPitch = kSide / 4 + 1;
  [ForceUnroll] for (int i = 0; i < kUnits; ++i) {
    GroupMemoryBarrierWithGroupSync();
    [ForceUnroll] for (int j = 0; j < kUnits; ++j) {
      let first = subgroup / 2 * kUnit * kPitch + (quarter.x + j * kUnit) / 4;
      sums[i * kUnits + j].Store<CoopMatMatrixLayout.RowMajor>(slabs, first, kPitch);
    }
    GroupMemoryBarrierWithGroupSync();
    for (uint n = thread; n < 2 * kUnit * kSide; n += kThreads) {
      let line = n / kSide;
      let at = corner + uint2(n % kSide, line / kUnit * (kSide / 2) + i * kUnit + line % kUnit);
      p.write(out, start[2], at, asfloat(slabs[line * kPitch + n % kSide / 4][n % 4]));
    }
  }
}

uint subgroup_index() {
  return spirv_asm {
    OpCapability GroupNonUniform;
    result:$$uint = OpLoad builtin(SubgroupId:uint);
  };
}
