import plait;

// Shapes that fill no block, that need two, and that have one input.
[shader("compute")] [numthreads(32, 1, 1)]
void network<T : __BuiltinFloatingPointType>(uint id : SV_DispatchThreadID, MlpLayer<T, 5, 70> a,
                                             MlpLayer<T, 70, 1> b, MlpLayer<T, 1, 16> c,
                                             MlpLayer<T, 16, 16> d, StructuredBuffer<float> x,
                                             RWStructuredBuffer<float> y) {
  T inputs[5];
  for (int i = 0; i < 5; ++i) inputs[i] = T(x[5 * id + i]);
  var hidden = c.apply(b.apply(a.apply(inputs).relu()).leaky_relu(T(0.25))).tanh();
  hidden[3] = inputs[0];
  // Threads of one group take different paths.
  if (id % 3 != 0) hidden = hidden + d.apply(hidden).sigmoid();
  let outputs = hidden.elements();
  for (int i = 0; i < 16; ++i) y[16 * id + i] = outputs[i].toFloat();
}

extern static const int kWidth = 2;

[shader("compute")] [numthreads(1, 1, 1)]
void single(MlpLayer<half, 3, kWidth> layer, RWStructuredBuffer<float> y) {
  half x[3] = {1, 10, 100};
  let result = layer.apply(x);
  for (int i = 0; i < kWidth; ++i) y[i] = result[i];
}

float2 evaluate(MlpLayer<half, 3, 2> layer, half first) {
  half x[3] = {first, 10, 100};
  let y = layer.apply(x);
  return float2(y[0], y[1]);
}

[shader("vertex")]
float4 corner(uniform MlpLayer<half, 3, 2> layer, out nointerpolation float2 seen : SEEN) : SV_Position {
  seen = evaluate(layer, 1);
  return float4(0, 0, 0, 1);
}

[shader("fragment")]
float4 pixel(nointerpolation float2 seen : SEEN, uniform MlpLayer<half, 3, 2> layer) : SV_Target {
  return float4(seen, evaluate(layer, 2));
}

struct Seen {
  float2 values;
}

[shader("raygeneration")]
void generate(uniform MlpLayer<half, 3, 2> layer, RWStructuredBuffer<float4> y) {
  Seen seen = {};
  CallShader(0, seen);
  y[0] = float4(evaluate(layer, 1), seen.values);
}

[shader("callable")]
void called(inout Seen seen, uniform MlpLayer<half, 3, 2> layer) { seen.values = evaluate(layer, 2); }

[shader("compute")] [numthreads(1, 1, 1)]
void path(MlpLayer<half, 3, 2> layer, RWStructuredBuffer<float> y) {
#ifdef PLAIT_COOPERATIVE_VECTORS
  y[0] = 1;
#endif
}

[shader("compute")] [numthreads(1, 1, 1)]
void wide(MlpLayer<float, 513, 1> layer) {}

[shader("compute")] [numthreads(1, 1, 1)]
void doubles(MlpLayer<double, 1, 1> layer) {}
