extern static const int STEP = 1;

[shader("compute")] [numthreads(64, 1, 1)]
void saxpy(uint3 id : SV_DispatchThreadID,
           StructuredBuffer<float> x, RWStructuredBuffer<float> y, uniform float a) {
  y[id.x] += a * x[id.x];
}

// Leaves its buffer as it is, so that the output shows what was read.
[shader("compute")] [numthreads(64, 1, 1)]
void keep<T>(uint3 id : SV_DispatchThreadID, RWStructuredBuffer<T> x) {
  x[id.x] = x[id.x];
}

[shader("compute")] [numthreads(2, 2, 1)]
void count(RWStructuredBuffer<int> n, RWStructuredBuffer<int> last, uniform int3 v, uniform bool b) {
  InterlockedAdd(n[0], STEP);
  last[0] = b ? v.z : v.x;
}

struct Particle {
  float2 position;
  int age;
}

[shader("compute")] [numthreads(64, 1, 1)]
void grow(uint3 id : SV_DispatchThreadID, RWStructuredBuffer<Particle> p) {
  p[id.x].age += int(p[id.x].position.y);
}

[shader("compute")] [numthreads(1, 1, 1)]
void stray(RWStructuredBuffer<int> x) {
  x[int64_t(1) << 60] = 1;
}
