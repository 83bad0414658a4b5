#define KERNEL [shader("compute")] [numthreads(8, 8, 1)] void

KERNEL copy(uint2 id : SV_DispatchThreadID, Texture2D from, RWTexture2D<float4> to) {
  to[id] = from[id];
}

KERNEL copy_layers(uint3 id : SV_DispatchThreadID, Texture2DArray from,
                   RWTexture2DArray<float4> to) {
  to[id] = from[id];
}

KERNEL stretch(uint2 id : SV_DispatchThreadID, Texture2D from, SamplerState how,
               RWTexture2D<float> to, uniform float level) {
  uint width, height;
  to.GetDimensions(width, height);
  to[id] = from.SampleLevel(how, (id + 0.5) / float2(width, height), level).r;
}

KERNEL scale(uint2 id : SV_DispatchThreadID, RWTexture2D<uint> image, uniform uint by) {
  image[id] *= by;
}

[shader("vertex")] float4 corner(uint id : SV_VertexID) : SV_Position { return id; }
[shader("miss")] void sky(inout float3 color) { color = 1; }
