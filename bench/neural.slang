import plait;

typealias Layer = MlpLayer<half, 64, 64>;

// Each pixel's inputs are made from its place, and its outputs are folded into four numbers, so
// every weight counts.
[shader("compute")] [numthreads(128, 1, 1)]
void shade(uint id : SV_DispatchThreadID, Layer a, Layer b, Layer c, Layer d,
           RWStructuredBuffer<float4> pixels) {
  let u = (id % 1920) / 1920.0;
  let v = (id / 1920) / 1080.0;
  half x[64];
  [ForceUnroll] for (int i = 0; i < 64; ++i) x[i] = half(u * (i % 8 - 3.5) / 4 + v * (i / 8 - 3.5) / 4);
  let y = d.apply(c.apply(b.apply(a.apply(x).relu()).relu()).relu());
  float4 sums = 0;
  [ForceUnroll] for (int i = 0; i < 64; ++i) sums[i % 4] += y[i];
  pixels[id] = sums;
}
