import plait;

[shader("compute")] [numthreads(4, 1, 1)]
void saxpy(uint3 id : SV_DispatchThreadID, StructuredBuffer<float> x, RWStructuredBuffer<float> y,
           uniform float a) {
  y[id.x] += a * x[id.x];
}

extern static const uint kLarge = 0;
extern static const float kScale = 1;

struct Pair {
  int first, second;
}

// Gives each element a number made of its place and of every kind of value.
[shader("compute")] [numthreads(2, 2, 1)]
void number(uint3 id : SV_DispatchThreadID, RWTensor<int, 2> cells, uniform Pair weights,
            uniform bool negate, RWStructuredBuffer<uint> count) {
  let value = int(float(int(id.y) * weights.first + int(id.x) * weights.second) * kScale);
  cells[id.y, id.x] = (negate ? -value : value) + int(kLarge >> 31);
  InterlockedAdd(count[0], 1);
}
