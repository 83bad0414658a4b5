import plait;

struct Pair {
  uint first;
  float3 rest;
};

[noinline] void put(RWStructuredBuffer<uint> to, int index, uint value) { to[index] = value; }

/// Makes the access that `how` names, at `index`. checked_test.cpp has the names.
[shader("compute")] [numthreads(1, 1, 1)]
void reach(StructuredBuffer<uint> input, RWStructuredBuffer<uint> output,
           RWStructuredBuffer<Pair> pairs, RWStructuredBuffer<Atomic<uint>> counters,
           RWByteAddressBuffer bytes, uniform uint how, uniform int index) {
  switch (how) {
  case 0: output[0] = input[index] + input.Load(0); break;
  case 1: output[index] = 7; break;
  case 2: output[uint(index)] += 7; break;
  case 3: put(output, index, 7); break;
  case 4: InterlockedAdd(output[index], 7); break;
  case 5: counters[index].add(7); break;
  case 6: pairs[index].rest.y = 7; break;
  case 7: bytes.Store(uint(index), 7); break;
  case 8: output[0] = asuint(bytes.Load<float2>(uint(index)).y); break;
  case 9: bytes.InterlockedAdd(uint(index), 7); break;
  case 10: bytes.Store<float>(uint(index), 7); break;
  default: output[0] = index >= 0 && index < input.getCount() ? input[index] : 99;
  }
}

[shader("compute")] [numthreads(1, 1, 1)]
void reach_far(RWStructuredBuffer<uint> output, RWTensor<uint, 1> row, uniform bool in_row,
               uniform int64_t index) {
  if (in_row) row[index] = 7; else output[index] = 7;
}

[shader("compute")] [numthreads(1, 1, 1)]
void reach_tensor(Tensor<uint, 2> from, RWTensor<uint, 2> to, uniform uint how, uniform int row,
                  uniform int column) {
  int both[2] = {row, column};
  switch (how) {
  case 0: to[0, 0] = from[row, column]; break;
  case 1: to[row, column] = 7; break;
  case 2: to[int2(row, column)] += 7; break;
  default: InterlockedAdd(to[both], 7);
  }
}

[shader("compute")] [numthreads(1, 1, 1)]
void walk(uint* first, uint* second, uniform uint how, uniform int index) {
  uint* both[2] = {first + 1, second + 1};
  uint* moving = how == 1 ? first : second;
  for (int left = abs(index); left > 0; --left) moving = moving + sign(index);
  switch (how) {
  case 0: first[index] = 100; break;
  case 3: both[how - 2][index - 1] = 103; break;
  default: *moving = 100 + how;
  }
}

groupshared uint staged[64];

[shader("compute")] [numthreads(64, 1, 1)]
void reverse(uint id : SV_DispatchThreadID, uint thread : SV_GroupIndex, StructuredBuffer<uint> x,
             RWStructuredBuffer<uint> y) {
  staged[thread] = x[id];
  GroupMemoryBarrierWithGroupSync();
  y[id] = staged[63 - thread];
}

[shader("compute")] [numthreads(64, 1, 1)]
void shift(int id : SV_DispatchThreadID, StructuredBuffer<uint> x, RWStructuredBuffer<uint> y,
           uniform int by) {
  y[id + by] = x[id] + 1;
}

/// These do not commute, whatever the caller declares.
[shader("compute")] [numthreads(1, 1, 1)]
void append_digit(RWStructuredBuffer<uint> number, uniform uint digit) {
  number[0] = number[0] * 10 + digit;
}
