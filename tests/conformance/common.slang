// The kernels that most of the suite shares.
import plait;

[shader("compute")] [numthreads(64, 1, 1)]
void add(uint3 id : SV_DispatchThreadID, RWStructuredBuffer<uint> y, uniform uint amount) {
  y[id.x] += amount;
}

// Not commutative, so a wrong order shows.
[shader("compute")] [numthreads(64, 1, 1)]
void mix(uint3 id : SV_DispatchThreadID, StructuredBuffer<uint> x, RWStructuredBuffer<uint> y,
         uniform uint salt) {
  y[id.x] = 3 * y[id.x] + x[id.x] + salt;
}

[shader("compute")] [numthreads(64, 1, 1)]
void next(uint3 id : SV_DispatchThreadID, StructuredBuffer<uint> x, RWStructuredBuffer<uint> y) {
  y[id.x] = x[id.x] + 1;
}

// Dawdles, then reads x and writes y. `zero` is zero, which the compiler cannot know.
[shader("compute")] [numthreads(64, 1, 1)]
void slow_copy(uint3 id : SV_DispatchThreadID, StructuredBuffer<uint> x, RWStructuredBuffer<uint> y,
               uniform uint rounds, uniform uint zero) {
  uint state = id.x;
  for (uint round = 0; round < rounds; ++round) state = (state ^ state >> 7) * 1664525 + round;
  y[id.x] = x[id.x + (state & zero)];
}

[shader("compute")] [numthreads(64, 1, 1)]
void total(uint3 id : SV_DispatchThreadID, StructuredBuffer<uint> x, RWStructuredBuffer<uint> sum) {
  InterlockedAdd(sum[0], x[id.x]);
}

// Counts how often each thread of a grid ran.
[shader("compute")] [numthreads(2, 3, 2)]
void visit(uint3 id : SV_DispatchThreadID, RWStructuredBuffer<uint> visits, uniform uint width,
           uniform uint height) {
  InterlockedAdd(visits[(id.z * height + id.y) * width + id.x], 1);
}

[shader("compute")] [numthreads(8, 8, 1)]
void mix_tile(uint3 id : SV_DispatchThreadID, Tensor<uint, 2> x, RWTensor<uint, 2> y,
              uniform uint salt) {
  y[id.y, id.x] = 3 * y[id.y, id.x] + x[id.y, id.x] + salt;
}

[shader("compute")] [numthreads(256, 1, 1)]
void saxpy(uint3 id : SV_DispatchThreadID, StructuredBuffer<float> x, RWStructuredBuffer<float> y,
           uniform float a) {
  y[id.x] += a * x[id.x];
}
