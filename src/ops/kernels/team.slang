// The sum, or the maximum, over the lanes of a team. Every thread of the group must call over_team,
// and every lane gets the same bits. Calls take turns 0 and 1 alternately.
#pragma once
#include "walk.slang"

groupshared Number shared_values[2][kGroup];

[ForceInline]
Number combine(Number a, Number b, bool maximum) { return maximum ? max(a, b) : a + b; }

#ifdef PLAIT_CUDA

[ForceInline] Number over_team(Member me, Number own, bool maximum, int turn) {
  let width = me.lanes * me.gap;
  Number result = own;
  [ForceUnroll] for (uint distance = 1; distance < 32; distance *= 2) {
    let other = WaveReadLaneAt(result, int(WaveGetLaneIndex() ^ distance));
    if (distance >= me.gap && distance < width) result = combine(result, other, maximum);
  }
  if (width <= 32) return result;
  shared_values[turn][me.thread] = result;
  GroupMemoryBarrierWithGroupSync();
  let first = me.thread - me.lane * me.gap;
  result = shared_values[turn][first];
  [ForceUnroll] for (uint part = 1; part < 8; ++part) {
    let at = part * max(me.gap, 32);
    if (at < width) result = combine(result, shared_values[turn][first + at], maximum);
  }
  return result;
}

#else

[ForceInline] Number over_team(Member me, Number own, bool maximum, int turn) {
  let first = me.thread - me.lane * me.gap;
  let parts = min(me.lanes, 16u);
  Number result = own;
  shared_values[0][me.thread] = own;
  GroupMemoryBarrierWithGroupSync();
  if (me.lane < parts) {
    for (uint lane = me.lane + parts; lane < me.lanes; lane += parts) {
      result = combine(result, shared_values[0][first + lane * me.gap], maximum);
    }
    shared_values[1][me.thread] = result;
  }
  GroupMemoryBarrierWithGroupSync();
  result = shared_values[1][first];
  for (uint lane = 1; lane < parts; ++lane) {
    result = combine(result, shared_values[1][first + lane * me.gap], maximum);
  }
  return result;
}

#endif
