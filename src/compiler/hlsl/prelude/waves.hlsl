// Sets of lanes, as a ballot gives them.
uint plait_low_bits(uint count, uint start) {
  return count >= start + 32u ? 0xffffffffu : (1u << (max(count, start) - start)) - 1u;
}
uint4 plait_lanes_below(uint lane) {
  return uint4(plait_low_bits(lane, 0u), plait_low_bits(lane, 32u), plait_low_bits(lane, 64u),
               plait_low_bits(lane, 96u));
}
uint4 plait_all_lanes() { return plait_lanes_below(WaveGetLaneCount()); }
bool plait_has_lane(uint4 lanes, uint lane) {
  return ((plait_lane_of(lanes, lane / 32u % 4u) >> (lane % 32u)) & 1u) != 0u;
}
uint plait_count_lanes(uint4 lanes) {
  const uint4 counts = countbits(lanes);
  return counts.x + counts.y + counts.z + counts.w;
}
uint plait_first_lane(uint4 lanes) {
  const uint4 first = firstbitlow(lanes) | uint4(0u, 32u, 64u, 96u);
  return min(min(first.x, first.y), min(first.z, first.w));
}
uint plait_last_lane(uint4 lanes) {
  const int4 last = asint(firstbithigh(lanes) | uint4(0u, 32u, 64u, 96u));
  return asuint(max(max(last.x, last.y), max(last.z, last.w)));
}
