// The kernels and shaders that the graphics tests share.

// Each samples at `at`: the coordinates, and the level in w.
[shader("compute")] [numthreads(8, 1, 1)]
void sample_2d(uint3 id : SV_DispatchThreadID, Texture2D<float4> image, SamplerState filter,
               StructuredBuffer<float4> at, RWStructuredBuffer<float4> seen) {
  seen[id.x] = image.SampleLevel(filter, at[id.x].xy, at[id.x].w);
}

[noinline]
uint4 gather_at(Texture2D<uint> image, SamplerState filter, float2 at) {
  return image.Gather(filter, at);
}

[shader("compute")] [numthreads(1, 1, 1)]
void gather_integers(Texture2D<uint> image, SamplerState filter, RWStructuredBuffer<uint4> seen) {
  seen[0] = image.Gather(filter, float2(0.5));
  seen[1] = gather_at(image, filter, float2(1, 0.5));
}

[shader("compute")] [numthreads(1, 1, 1)]
void gather_by_handles(Texture2D<uint>.Handle image, SamplerState.Handle filter,
                       RWStructuredBuffer<uint4> seen) {
  seen[0] = image.Gather(filter, float2(0.5));
  seen[1] = gather_at(image, filter, float2(1, 0.5));
}

[shader("compute")] [numthreads(8, 1, 1)]
void sample_others(uint3 id : SV_DispatchThreadID, Texture2DArray<float4> layers,
                   TextureCube<float4> cube, Texture3D<float4> volume, SamplerState filter,
                   StructuredBuffer<float4> at, RWStructuredBuffer<float4> seen) {
  const float3 place = at[id.x].xyz;
  seen[id.x] = float4(layers.SampleLevel(filter, float3(0.5, 0.5, at[id.x].w), 0).r,
                      cube.SampleLevel(filter, place, 0).r,
                      volume.SampleLevel(filter, place * 0.25 + 0.5, 0).r, 0);
}

[shader("compute")] [numthreads(8, 1, 1)]
void compare(uint3 id : SV_DispatchThreadID, DepthTexture2D image, SamplerComparisonState filter,
             StructuredBuffer<float4> at, RWStructuredBuffer<float> seen) {
  seen[id.x] = image.SampleCmpLevelZero(filter, at[id.x].xy, at[id.x].z);
}

struct Material {
  float weight;
  Texture2D<float4>.Handle image;
  SamplerState.Handle filter;
}

[shader("compute")] [numthreads(8, 1, 1)]
void sample_handles(uint3 id : SV_DispatchThreadID, StructuredBuffer<Material> materials,
                    RWStructuredBuffer<float> seen) {
  const Material material = materials[id.x];
  Texture2D<float4> image = material.image;
  SamplerState filter = material.filter;
  seen[id.x] = material.weight * image.SampleLevel(filter, float2(0.5, 0.5), 0).r;
}

[shader("compute")] [numthreads(8, 8, 1)]
void store_all(uint3 id : SV_DispatchThreadID, RWTexture2D<float> one, RWTexture2D<float2> two,
               RWTexture2D<float4> four, RWTexture2D<uint> count) {
  const float value = id.x + 16 * id.y;
  one[id.xy] = value;
  two[id.xy] = float2(value, -value);
  four[id.xy] = float4(value, 1, 2, 3) / 255;
  count[id.xy] = id.x + 16 * id.y;
}

[shader("compute")] [numthreads(4, 4, 4)]
void store_deep(uint3 id : SV_DispatchThreadID, RWTexture2DArray<float> layers,
                RWTexture3D<float> volume) {
  layers[id] = id.x + 10 * id.y + 100 * id.z;
  volume[id] = id.x + 10 * id.y + 100 * id.z;
}

[shader("compute")] [numthreads(8, 8, 1)]
void store_next(uint3 id : SV_DispatchThreadID, RWTexture2D<float> from, RWTexture2D<float> to) {
  to[id.xy] = from[id.xy] + 1;
}

// Not commutative, so a wrong order shows.
[shader("compute")] [numthreads(8, 8, 1)]
void mix(uint3 id : SV_DispatchThreadID, Texture2D<uint> x, RWTexture2D<uint> y, uniform uint salt) {
  y[id.xy] = 3 * y[id.xy] + x[id.xy] + salt;
}

// Two triangles over the pixels [box.xy, box.zw) of an 8 x 8 target, and the counts that draw them.
[shader("compute")] [numthreads(6, 1, 1)]
void make_box(uint3 id : SV_DispatchThreadID, uniform float4 box, RWStructuredBuffer<float2> corners,
              RWStructuredBuffer<uint> counts) {
  const float2 pixel = lerp(box.xy, box.zw, float2((0x32 >> id.x) & 1, (0x2c >> id.x) & 1));
  corners[id.x] = float2(pixel.x / 4 - 1, 1 - pixel.y / 4);
  if (id.x < 4) counts[id.x] = id.x == 0 ? 6 : id.x == 1 ? 1 : 0;
}

[shader("vertex")]
float4 plain(float2 position, uniform float z) : SV_Position {
  return float4(position, z, 1);
}

[shader("fragment")]
float4 paint(uniform float4 color) : SV_Target {
  return color;
}

[shader("vertex")]
float4 numbered(float2 position : TEXCOORD1, float2 shift : TEXCOORD10) : SV_Position {
  return float4(position + shift, 0, 1);
}

[shader("fragment")]
float2 paint_two(uniform float2 color) : SV_Target {
  return color;
}

struct Tinted {
  float4 position : SV_Position;
  float2 place : PLACE;
  float4 tint : TINT;
  nointerpolation uint instance : INSTANCE;
}

[shader("vertex")]
Tinted instanced(float2 position : POSITION, float2 shift, float4 tint, uint instance : SV_InstanceID) {
  return {float4(position + shift, 0, 1), position * float2(0.5, -0.5) + 0.5, tint, instance};
}

struct Targets {
  float4 color : SV_Target0;
  uint instance : SV_Target1;
}

// It takes some of the vertex shader's outputs, in another order.
[shader("fragment")]
Targets two_targets(nointerpolation uint instance : INSTANCE, float4 tint : TINT) {
  return {tint, instance + 1};
}

[shader("fragment")]
float4 textured(float2 place : PLACE, Texture2D<float4> image, SamplerState filter) : SV_Target {
  return image.Sample(filter, place);
}

[shader("fragment")]
float4 unfed(float3 normal : NORMAL) : SV_Target {
  return float4(normal, 1);
}

[shader("vertex")]
float4 pulled(uint vertex : SV_VertexID, StructuredBuffer<float2> corners) : SV_Position {
  return float4(corners[vertex], 0, 1);
}

[shader("fragment")]
float4 tally(RWStructuredBuffer<uint> total) : SV_Target {
  InterlockedAdd(total[0], 1);
  return 1;
}

[shader("fragment")]
float4 by_handle(uniform Texture2D<float4>.Handle handle) : SV_Target {
  Texture2D<float4> image = handle;
  return image.Load(int3(0, 0, 0));
}
