import plait;

// y = A x, where A is the five-point Laplacian, negated, plus `shift`. Outside the grid x is zero.
[shader("compute")] [numthreads(64, 4, 1)]
void apply(uint3 id : SV_DispatchThreadID, StructuredBuffer<float> x, RWStructuredBuffer<float> y,
           uniform uint side, uniform float shift) {
  let at = id.y * side + id.x;
  float sum = (4 + shift) * x[at];
  if (id.x > 0) sum -= x[at - 1];
  if (id.x + 1 < side) sum -= x[at + 1];
  if (id.y > 0) sum -= x[at - side];
  if (id.y + 1 < side) sum -= x[at + side];
  y[at] = sum;
}

// Moves the solution along the direction p, as far as lowers the error most.
[shader("compute")] [numthreads(256, 1, 1)]
void advance(uint3 id : SV_DispatchThreadID, StructuredBuffer<float> rr, StructuredBuffer<float> pap,
             StructuredBuffer<float> p, StructuredBuffer<float> ap, RWStructuredBuffer<float> x,
             RWStructuredBuffer<float> r) {
  let step = rr[0] / pap[0];
  x[id.x] += step * p[id.x];
  r[id.x] -= step * ap[id.x];
}

[shader("compute")] [numthreads(256, 1, 1)]
void redirect(uint3 id : SV_DispatchThreadID, StructuredBuffer<float> rr,
              StructuredBuffer<float> next_rr, StructuredBuffer<float> r,
              RWStructuredBuffer<float> p) {
  p[id.x] = r[id.x] + next_rr[0] / rr[0] * p[id.x];
}

// Ends a turn. rr is the squared length of the residual, and bb that of the right-hand side.
[shader("compute")] [numthreads(1, 1, 1)]
void judge(StructuredBuffer<float> next_rr, StructuredBuffer<float> bb, RWStructuredBuffer<float> rr,
           RWStructuredBuffer<int> unsolved, RWStructuredBuffer<uint> turns,
           uniform float tolerance) {
  rr[0] = next_rr[0];
  unsolved[0] = next_rr[0] > tolerance * tolerance * bb[0] ? 1 : 0;
  turns[0] += 1;
}
