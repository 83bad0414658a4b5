// The kernels of jobs.py, as a user would write them: one thread for each element.
import plait;

[shader("compute")] [numthreads(256, 1, 1)]
void pull(uint i : SV_DispatchThreadID, StructuredBuffer<float> x, StructuredBuffer<float> v,
          RWStructuredBuffer<float> force, uniform float stiffness, uniform float damping) {
  force[i] = -stiffness * x[i] - damping * v[i];
}

[shader("compute")] [numthreads(256, 1, 1)]
void saxpy(uint i : SV_DispatchThreadID, StructuredBuffer<float> x, RWStructuredBuffer<float> y,
           uniform float a) {
  y[i] += a * x[i];
}

[shader("compute")] [numthreads(32, 8, 1)]
void diffuse(uint2 at : SV_DispatchThreadID, StructuredBuffer<float> before,
             RWStructuredBuffer<float> after, uniform uint side) {
  uint left = at.x == 0 ? 0 : at.x - 1, right = min(at.x + 1, side - 1);
  uint up = at.y == 0 ? 0 : at.y - 1, down = min(at.y + 1, side - 1);
  let row = at.y * side;
  after[row + at.x] = 0.2 * (before[row + at.x] + before[row + left] + before[row + right] +
                             before[up * side + at.x] + before[down * side + at.x]);
}

[shader("compute")] [numthreads(256, 1, 1)]
void to_grey(uint i : SV_DispatchThreadID, StructuredBuffer<float> red, StructuredBuffer<float> green,
             StructuredBuffer<float> blue, RWStructuredBuffer<float> grey) {
  grey[i] = 0.3 * red[i] + 0.6 * green[i] + 0.1 * blue[i];
}

[shader("compute")] [numthreads(32, 8, 1)]
void laplace(int2 at : SV_DispatchThreadID, Tensor<float, 2> grey, RWTensor<float, 2> edges) {
  let low = max(at - 1, 0);
  let high = min(at + 1, int2(int(grey.extent(1)), int(grey.extent(0))) - 1);
  edges[at.y, at.x] = 4 * grey[at.y, at.x] - (grey[at.y, low.x] + grey[at.y, high.x] +
                                              grey[low.y, at.x] + grey[high.y, at.x]);
}

[shader("compute")] [numthreads(256, 1, 1)]
void tone(uint i : SV_DispatchThreadID, RWStructuredBuffer<float> y) { y[i] /= 1 + abs(y[i]); }

[shader("compute")] [numthreads(256, 1, 1)]
void wander(uint i : SV_DispatchThreadID, StructuredBuffer<float> shock,
            RWStructuredBuffer<float> value, uniform float volatility) {
  value[i] *= exp(volatility * shock[i] - volatility * volatility / 2);
}
