// Compaction. A first launch counts what each tile keeps, and a second writes it.
#include "units.slang"

import plait.group;

static const uint kPerThread = 16, kTile = kPerThread * kGroup;

struct Compaction {
  Wide steps[3];  // Of the mask, the input and the output.
  uint length, capacity;
  uint mask_type, type, count_type;
  uint writes_positions;  // Not elements of the input.
  uint only_counts, tiles;
}

// A bit for each of the mask's elements from `first` on.
[ForceInline] uint truths_at(PlaitRaw mask, Compaction plan, uint first) {
  if (first >= plan.length) return 0;
  let count = min(plan.length - first, kPerThread);
  let log_bytes = log_size(plan.mask_type);
  let step = plan.steps[0].get() << log_bytes;
  uint truths = 0;
  if (log_bytes == 0 && step == 1 && count == kPerThread && mask.aligned(Index(first), 16)) {
    let words = mask.load128(Index(first));
    let tops = ((words & 0x7f7f7f7f) + 0x7f7f7f7f | words) >> 7 & 0x01010101;
    EACH(4) truths |= tops[i] * 0x10204080 >> 28 << 4 * i;
    return truths;
  }
  // The sign of a float does not count.
  let sign = plan.mask_type >= kF16 ? 1u << (8u << min(log_bytes, 2u)) - 1 : 0u;
  let counted = ~(log_bytes == 3 ? uint2(0, sign) : uint2(sign, 0));
  [loop] for (uint done = 0; done < count; done += 4) {
    Index at[4];
    bool wanted[4];
    EACH(4) {
      at[i] = Index(first + done + i) * step;
      wanted[i] = done + i < count;
    }
    let bits = load_units<4>(mask, log_bytes, at, wanted);
    EACH(4) truths |= uint(any((bits[i].xy & counted) != 0)) << done + i;
  }
  return truths;
}

// A browser need not have more than 16 KiB of group memory, and the scan takes some of that.
#ifdef PLAIT_WORDS
static const uint kRounds = 2;
#else
static const uint kRounds = 1;
#endif
static const uint kRoom = kTile / kRounds;
groupshared uint kept[kRoom];

// Writes what the first `count` positions of `kept` name, from the output's element `before` on.
[ForceInline] void write_kept(PlaitRaw x, PlaitRWRaw out, Compaction plan, uint thread, uint before,
                              uint count) {
  let log_bytes = log_size(plan.type);
  let fitting = min(count, plan.capacity - min(before, plan.capacity));
  [loop] for (uint slot = thread; slot < fitting; slot += 4 * kGroup) {
    Index at[4];
    bool wanted[4];
    uint4 bits[4] = {};
    EACH(4) {
      wanted[i] = slot + i * kGroup < fitting;
      if (wanted[i]) bits[i].x = kept[slot + i * kGroup];
      at[i] = Index(bits[i].x) * plan.steps[1].get() << log_bytes;
    }
    if (plan.writes_positions == 0) bits = load_units<4>(x, log_bytes, at, wanted);
    EACH(4) if (wanted[i]) {
      let to = Index(before + slot + i * kGroup) * plan.steps[2].get() << log_bytes;
      store_unit(out, log_bytes, to, bits[i]);
    }
  }
}

// `sums` are the running sums of the tiles' counts, which the first launch writes to `out`.
[shader("compute")] [numthreads(kGroup, 1, 1)]
void compact(uint group : SV_GroupID, uint thread : SV_GroupIndex, PlaitRaw mask, PlaitRaw x,
             PlaitRaw sums, PlaitRWRaw out, PlaitRWRaw count, uniform Compaction plan) {
  let first = group * kTile + thread * kPerThread;
  uint truths = truths_at(mask, plan, first);
  let scan = group_scan<kGroup>(countbits(truths), thread);
  if (plan.only_counts != 0) {
    if (thread == 0) out.store32(Index(group) * 4, scan.total);
    return;
  }
  let before = group == 0 ? 0 : sums.load32(Index(group - 1) * 4);
  if (group + 1 == plan.tiles && thread == 0) {
    uint all = before + scan.total;
    if (all > plan.capacity && plait_report_index(all - 1, plan.capacity) < 0) all = plan.capacity;
    store_index(count, plan.count_type, 0, all);
  }
  uint slot = scan.exclusive;
  [ForceUnroll] for (uint done = 0; done < kTile; done += kRoom) {
    if (done != 0) GroupMemoryBarrierWithGroupSync();
    for (; truths != 0 && (kRounds == 1 || slot < done + kRoom); truths &= truths - 1) {
      kept[slot++ - done] = first + firstbitlow(truths);
    }
    GroupMemoryBarrierWithGroupSync();
    write_kept(x, out, plan, thread, before + done, min(scan.total - min(done, scan.total), kRoom));
  }
}
