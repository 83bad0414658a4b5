// The source of stages.plait, which the first release with stages made with:
//   plait compile stages.slang --target spirv,wgsl
// Its stages declare their parameters and varyings in different orders, so linking moves them all.
import plait;

[shader("compute")] [numthreads(8, 8, 1)]
void ramp(uint2 id : SV_DispatchThreadID, RWTexture2D<float4> to) {
  to[id] = float4(id.x + 1, 0, 0, 0);
}

struct Written {
  float4 clip : SV_Position;
  float unread;
  float across : ACROSS;
  int number;
  float2x2 table;
}

// A strip that covers the target, with another w at each corner.
[shader("vertex")]
Written cover(uint id : SV_VertexID, uniform bool negate, Tensor<float, 2> corners, uniform int base) {
  let at = float2(corners[id, 0], corners[id, 1]);
  return { float4(at, 0, 1) * (id + 1), 9, at.x, negate ? -base : base, float2x2(1, 2, 3, 4) };
}

[shader("fragment")]
float4 paint(float2x2 table, int number, noperspective float x : ACROSS, float4 pixel : SV_Position,
             StructuredBuffer<float> gains, uniform int base, uniform bool keep, uniform float more[3],
             Texture2D image, SamplerState filter, uniform bool negate) : SV_Target {
  let sampled = image.Sample(filter, float2(pixel.x / 2, 0.5)).r;
  return float4(x, number + table[1][0], sampled * gains[1],
                base + more[uint(pixel.x) + 1] + (keep ? 100 : 0) + (negate ? 1000 : 0));
}

[shader("miss")] void sky(inout float3 color, uniform float3 tint) { color = tint; }
