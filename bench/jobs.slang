// The kernels of jobs.py, as a user would write them: one thread for each element.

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
  let left = at.x == 0 ? 0 : at.x - 1, right = min(at.x + 1, side - 1);
  let up = at.y == 0 ? 0 : at.y - 1, down = min(at.y + 1, side - 1);
  let row = at.y * side;
  after[row + at.x] = 0.2 * (before[row + at.x] + before[row + left] + before[row + right] +
                             before[up * side + at.x] + before[down * side + at.x]);
}
