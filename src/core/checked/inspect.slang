// Finds the first of the bytes [first, end) of `seen` that differs from `pattern`, or from
// `original` if the pattern is zero. The report gets the complement of its offset from `first`.
[shader("compute")] [numthreads(64, 1, 1)]
void inspect(uint word : SV_DispatchThreadID, StructuredBuffer<uint> seen,
             StructuredBuffer<uint> original, RWStructuredBuffer<uint> report, uniform uint first,
             uniform uint end, uniform uint pattern) {
  let changed = seen[word] ^ (pattern != 0 ? pattern : original[word]);
  if (changed == 0) return;
  for (uint at = max(4 * word, first); at < min(4 * word + 4, end); ++at) {
    if ((changed >> (at % 4 * 8) & 0xff) != 0) InterlockedMax(report[0], ~(at - first));
  }
}
