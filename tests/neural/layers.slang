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

[shader("compute")] [numthreads(1, 1, 1)]
void wide(MlpLayer<float, 1025, 1> layer) {}

[shader("compute")] [numthreads(1, 1, 1)]
void doubles(MlpLayer<double, 1, 1> layer) {}
