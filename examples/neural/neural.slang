import plait;

static const float3 kPalette[5] = {
  float3(0.03, 0.05, 0.16), float3(0.05, 0.36, 0.52), float3(0.96, 0.90, 0.76),
  float3(0.93, 0.42, 0.18), float3(0.36, 0.05, 0.22),
};

// One of the network's outputs picks a colour, and the other lays folds across it.
uint shade(float hue, float height) {
  let place = 2 + 2 * tanh(0.95 * hue);
  float3 colour = kPalette[0];
  for (int i = 0; i < 4; ++i) colour = lerp(colour, kPalette[i + 1], smoothstep(0, 1, place - i));
  let fold = saturate(0.5 + 0.5 * cos(9 * height));
  colour = colour * (0.62 + 0.38 * pow(fold, 0.6)) + 0.1 * pow(fold, 12);
  let bytes = uint3(saturate(colour) * 255 + 0.5);
  return bytes.r | bytes.g << 8 | bytes.b << 16 | 0xff000000;
}

[shader("compute")] [numthreads(16, 8, 1)]
void paint<T : __BuiltinFloatingPointType>(uint2 id : SV_DispatchThreadID, MlpLayer<T, 4, 32> first,
                                           MlpLayer<T, 32, 32> second, MlpLayer<T, 32, 32> third,
                                           MlpLayer<T, 32, 32> fourth, MlpLayer<T, 32, 2> last,
                                           RWStructuredBuffer<uint> pixels, uniform uint2 size) {
  let p = (2 * float2(id) + 1 - float2(size)) / size.y;
  let wave = sin(p.x + 1.7 * p.y);
  let radius = sqrt(dot(p, p) + 0.05) - 1;
  T features[4] = {T(p.x), T(p.y), T(wave), T(radius)};

  var hidden = first.apply(features).tanh();
  hidden = second.apply(hidden).tanh();
  hidden = third.apply(hidden).tanh();
  hidden = fourth.apply(hidden).tanh();
  let y = last.apply(hidden);
  pixels[id.y * size.x + id.x] = shade(y[0].toFloat(), y[1].toFloat());
}
