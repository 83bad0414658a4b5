// Copies only after a long while, so that a missing order shows.
[shader("compute")] [numthreads(64, 1, 1)]
void late_copy(uint3 id : SV_DispatchThreadID, StructuredBuffer<float> source,
               RWStructuredBuffer<float> target, uniform uint rounds) {
  uint state = id.x + 1;
  for (uint round = 0; round < rounds; ++round) {
    state ^= state << 13;
    state ^= state >> 17;
    state ^= state << 5;
  }
  // The state never becomes zero, but the compiler cannot know.
  target[id.x] = source[state != 0 ? id.x : 0];
}
