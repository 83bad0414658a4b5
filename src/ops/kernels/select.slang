// Gather and top-k. They move and compare bits, so one kernel serves every type.
#include "elements.slang"
#include "walk.slang"

struct Gather {
  Walk<3> walk;  // The source, the indices and the output.
  Wide length;
  Wide steps[3];
  Wide extent, stride;  // Of the source's indexed axis.
  uint log_bytes;       // At most 2: wider elements have an axis of words.
  uint index_type;
  uint threads;  // For one row.
  uint unused;
}

// WGSL names an index that needs more than 32 bits by the nearest that does not.
[ForceInline] int report_outside(Wide index, Index extent) {
#ifdef OPS_WORDS
  let size = uint(extent);
  if (int(index.high) >= 0) return plait_report_index(index.high == 0 ? index.low : ~0u, size);
  let fits = index.high == ~0u && index.get() < 0;
  return plait_report_index(fits ? index.get() : int.minValue, size);
#else
  return plait_report_index(index.get(), uint(min(extent, Index(uint.maxValue))));
#endif
}

// An index within the axis. Any other fails the list, and gives a negative number.
[ForceInline] Index index_at(PlaitRaw indices, uint type, Index at, Index extent) {
  Wide bits;
  bits.low = indices.load32(at << log_size(type));
  bits.high = type == kI32 ? uint(int(bits.low) >> 31) : 0;
  if (log_size(type) == 3) bits.high = indices.load32(at * 8 + 4);
  Index index = bits.get();
#ifdef OPS_WORDS
  if (bits.high != uint(index >> 31)) index = extent;
#endif
  if (index < 0 && is_signed(type)) index += extent;
  if (index >= 0 && index < extent) return index;
  return report_outside(bits, extent);
}

[shader("compute")] [numthreads(kGroup, 1, 1)]
void gather(uint id : SV_DispatchThreadID, PlaitRaw x, PlaitRaw indices, PlaitRWRaw out,
            uniform Gather plan) {
  let row = id / plan.threads;
  let start = plan.walk.start_of(row);
  let first = Index(id - row * plan.threads) * 4;
  let count = remaining(plan.length.get(), first);
  let step = plan.steps[0].get();
  let index_step = plan.steps[1].get();
  let out_step = plan.steps[2].get();
  uint4 bits = uint4(0);
  if (index_step == 0) {
    let index = index_at(indices, plan.index_type, start[1], plan.extent.get());
    let from = start[0] + index * plan.stride.get() + first * step;
    let type = kU8 + 2 * plan.log_bytes;
    if (index >= 0) bits = unpack(fetch(x, type, from, step, count), plan.log_bytes);
  } else {
    [ForceUnroll] for (int i = 0; i < 4; ++i) {
      if (i >= count) break;
      let at = start[1] + (first + i) * index_step;
      let index = index_at(indices, plan.index_type, at, plan.extent.get());
      let from = start[0] + index * plan.stride.get() + (first + i) * step;
      if (index >= 0) bits[i] = load_bits(x, plan.log_bytes, from);
    }
  }
  put_bits(out, plan.log_bytes, start[2] + first * out_step, out_step, count, bits);
}

// Top-k sorts tiles of each row and keeps the best of each, then merges those runs in pairs.
// An entry is the two words of a key, the high one first, and the complement of its position. The
// best is the greatest, and zero is worse than any element.
typealias Entry = uint3;
static const uint kTile = 1024;

struct TopK {
  Walk<3> walk;  // The input, the values and the positions.
  Wide steps[3];
  uint length, k;
  uint type, position_type;
  uint smallest;
  uint log_tile, log_run;  // The first runs are powers of two long.
  uint runs, run;          // How many the sort leaves of each row, and how long.
  uint unused;
}

[ForceInline] bool better(Entry a, Entry b) {
  return a.x != b.x ? a.x > b.x : a.y != b.y ? a.y > b.y : a.z > b.z;
}

// Keys have the order of their elements, with NaN above infinity and the two zeros alike.
[ForceInline] uint2 key_at(PlaitRaw x, uint type, Index at) {
  let log_bytes = log_size(type);
  uint2 bits;
  if (log_bytes == 3) bits = x.load64(at * 8).yx;
  else bits = uint2(load_bits(x, log_bytes, at) << 32 - (8u << log_bytes), 0);
  if (type < kF16) return uint2(is_signed(type) ? bits.x ^ 0x80000000 : bits.x, bits.y);
  let size = bits.x & 0x7fffffff | min(bits.y, 1u);
  let infinite = type == kF16 ? 0x7c000000u : type == kF64 ? 0x7ff00000u : 0x7f800000u;
  if (size > infinite) return uint2(~0u);
  return size != 0 && int(bits.x) < 0 ? ~bits : uint2(bits.x | 0x80000000, bits.y);
}

groupshared uint shared_entries[3][kTile];

[ForceInline] Entry shared_entry(uint at) {
  return Entry(shared_entries[0][at], shared_entries[1][at], shared_entries[2][at]);
}
[ForceInline] void set_shared(uint at, Entry entry) {
  [ForceUnroll] for (int word = 0; word < 3; ++word) shared_entries[word][at] = entry[word];
}

// One step of a bitonic network over runs of 2^log_run entries that lie 2^log_gap apart: each entry
// is ordered with the one whose index differs by the bits of `flip`, of which `bit` is the highest.
void exchange(uint thread, uint log_run, uint log_gap, uint bit, uint flip) {
  let within = (1u << log_run) - 1;
  for (uint pair = thread; pair < kTile >> log_gap << log_run >> 1; pair += kGroup) {
    let low = (pair & ~(bit - 1)) << 1 | pair & bit - 1;
    let high = low ^ flip;
    let first = low >> log_run << log_gap | low & within;
    let second = high >> log_run << log_gap | high & within;
    let a = shared_entry(first);
    let b = shared_entry(second);
    if (better(b, a)) {
      set_shared(first, b);
      set_shared(second, a);
    }
  }
  GroupMemoryBarrierWithGroupSync();
}

[shader("compute")] [numthreads(kGroup, 1, 1)]
void sort_tiles(uint group : SV_GroupID, uint thread : SV_GroupIndex, PlaitRaw x,
                RWStructuredBuffer<Entry> runs, uniform TopK plan) {
  let first_tile = group * (kTile >> plan.log_tile);
  let tiles = plan.walk.rows * plan.runs;
  for (uint at = thread; at < kTile; at += kGroup) {
    let tile = first_tile + (at >> plan.log_tile);
    let row = tile / plan.runs;
    let position = (tile - row * plan.runs << plan.log_tile) + (at & (1u << plan.log_tile) - 1);
    Entry entry = Entry(0);
    if (tile < tiles && position < plan.length) {
      let from = plan.walk.start_of(row)[0] + Index(position) * plan.steps[0].get();
      let key = key_at(x, plan.type, from);
      entry = Entry(plan.smallest != 0 ? ~key : key, ~position);
    }
    set_shared(at, entry);
  }
  GroupMemoryBarrierWithGroupSync();

  // Runs double in length until they hold k. After that, each merge drops its worse half.
  for (uint level = 0; level < plan.log_tile; ++level) {
    let log_run = min(level, plan.log_run);
    let log_kept = min(level + 1, plan.log_run);
    for (uint bit = 1u << log_run; bit != 0; bit /= 2) {
      let opening = bit == 1u << log_run;
      exchange(thread, opening ? log_run : log_kept, opening ? level : level + 1, bit,
               opening ? 2 * bit - 1 : bit);
    }
  }

  for (uint at = thread; at < kTile; at += kGroup) {
    let tile = first_tile + (at >> plan.log_tile);
    let rank = at & (1u << plan.log_tile) - 1;
    if (tile < tiles && rank < plan.run) runs[tile * plan.run + rank] = shared_entry(at);
  }
}

// Each entry finds its rank in the merged run by searching the other of the two.
[shader("compute")] [numthreads(kGroup, 1, 1)]
void merge_runs(uint id : SV_DispatchThreadID, StructuredBuffer<Entry> runs,
                RWStructuredBuffer<Entry> merged, uniform uint count, uniform uint run,
                uniform uint merged_run) {
  let pairs = (count + 1) / 2;
  let pair = id / (2 * run);
  let row = pair / pairs;
  let side = id / run & 1;
  let rank = id % run;
  let own = (pair - row * pairs) * 2 + side;
  Entry entry = Entry(0);
  if (own < count) entry = runs[(row * count + own) * run + rank];
  uint low = 0, high = (own ^ 1) < count ? run : 0;
  while (low < high) {
    let middle = (low + high) / 2;
    let other = runs[(row * count + (own ^ 1)) * run + middle];
    if (side == 0 ? better(other, entry) : !better(entry, other)) low = middle + 1;
    else high = middle;
  }
  if (rank + low < merged_run) merged[pair * merged_run + rank + low] = entry;
}

[shader("compute")] [numthreads(kGroup, 1, 1)]
void write_best(uint id : SV_DispatchThreadID, PlaitRaw x, StructuredBuffer<Entry> best,
                PlaitRWRaw values, PlaitRWRaw indices, uniform TopK plan) {
  let row = id / plan.k;
  let rank = Index(id - row * plan.k);
  let start = plan.walk.start_of(row);
  let position = ~best[id].z;
  let log_bytes = log_size(plan.type);
  let from = start[0] + Index(position) * plan.steps[0].get();
  let to = start[1] + rank * plan.steps[1].get();
  if (log_bytes == 3) values.store64(to * 8, x.load64(from * 8));
  else store_bits(values, log_bytes, to, load_bits(x, log_bytes, from));
  store_index(indices, plan.position_type, start[2] + rank * plan.steps[2].get(), position);
}
