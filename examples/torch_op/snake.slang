// The snake activation, x + sin^2(a x) / a. Slang derives its derivative.
[Differentiable]
float snake(float x, no_diff float a) {
  float wave = sin(a * x);
  return x + wave * wave / a;
}

[shader("compute")] [numthreads(256, 1, 1)]
void forward(uint3 id : SV_DispatchThreadID, StructuredBuffer<float> x, RWStructuredBuffer<float> y,
             uniform float a) {
  y[id.x] = snake(x[id.x], a);
}

[shader("compute")] [numthreads(256, 1, 1)]
void backward(uint3 id : SV_DispatchThreadID, StructuredBuffer<float> x,
              StructuredBuffer<float> y_grad, RWStructuredBuffer<float> x_grad, uniform float a) {
  var pair = diffPair(x[id.x]);
  bwd_diff(snake)(pair, a, y_grad[id.x]);
  x_grad[id.x] = pair.d;
}
