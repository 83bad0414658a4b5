// FXC takes a barrier only where it can prove that the whole group comes. If it refuses a kernel for
// that, the kernel is compiled again so that one thread hands each such condition to the others.
#ifdef PLAIT_AGREES
groupshared uint plait_agreed_word;
uint plait_agreed(uint word, uint3 thread) {
  [branch] if (all(thread == 0u)) plait_agreed_word = word;
  GroupMemoryBarrierWithGroupSync();
  const uint agreed = plait_agreed_word;
  GroupMemoryBarrierWithGroupSync();
  return agreed;
}
#else
#define plait_agreed(word, thread) word
#endif
