// The source of version1.plait, which every later release must load. Neither file ever changes.
//   plait compile version1.slang -t x86-64,compute_75,spirv,wgsl -k 'swap<int>:STEP=10'
extern static const int STEP = 0;

struct Pair<T> {
  T first, second;
}

[shader("compute")] [numthreads(64, 1, 1)]
void swap<T : __BuiltinArithmeticType>(uint3 id : SV_DispatchThreadID,
                                       StructuredBuffer<Pair<T>> from, RWStructuredBuffer<Pair<T>> to,
                                       uniform T scale) {
  let pair = from[id.x];
  to[id.x].first = pair.second * scale + T(STEP);
  to[id.x].second = pair.first * scale + T(STEP);
}
