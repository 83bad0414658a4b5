import plait;

#define KERNEL [shader("compute")] [numthreads(8, 8, 1)] void

float shade(Texture2D<float> map, SamplerState plain, SamplerComparisonState test, float2 at) {
  return map.SampleCmpLevelZero(test, at, 0.5) + map.Gather(plain, at).y + map[uint2(at)] +
         map.SampleLevel(plain, at, 1.5) + map.GatherCmp(test, at, 0.5).x;
}

KERNEL sampled(uint2 id : SV_DispatchThreadID, Texture2D plain, Texture2DArray<float2> layers,
               TextureCube cube, TextureCubeArray<float3> cubes, Texture3D<uint> volume,
               Texture2DMS<int4> samples, DepthTexture2DArray depths, Texture2D<float> shadow,
               SamplerState filter, SamplerComparisonState test, RWStructuredBuffer<float> y) {
  let at = float3(id, 1);
  uint width, height;
  plain.GetDimensions(width, height);
  y[id.x] = plain.SampleLevel(filter, at.xy, 0).a + layers.SampleGrad(filter, at, 1, 1).y +
            layers.GatherGreen(filter, at).x + cube.SampleLevel(filter, at, 0).r +
            cubes.SampleLevel(filter, float4(at, 1), 0).b + volume[uint3(at)] +
            samples.Load(int2(id), 1).w + depths.SampleLevel(filter, at, 0) +
            depths.SampleCmpLevelZero(test, at, 0.5) + shade(shadow, filter, test, at.xy) + width;
}

void brighten(RWTexture2D<float4> image, uint2 at) {
  image[at].rgb *= 2;
  image[at].a += 1;
}

KERNEL stored(uint2 id : SV_DispatchThreadID, RWTexture2D<float4> image,
              RWTexture2DArray<float2> layers, RWTexture3D<float> volume, RWTexture2D<uint> counts,
              WTexture2D<float4> only) {
  brighten(image, id);
  layers[uint3(id, 1)].y += 1;
  volume[uint3(id, 1)] = 2;
  counts[id] += 1;
  only.Store(id, float4(1));
}

KERNEL counted(uint2 id : SV_DispatchThreadID, RWTexture2D<uint> counts) {
  InterlockedAdd(counts[id / 2], 1);
}

struct Material {
  float gain;
  Texture2D.Handle color;
  DepthTexture2D.Handle depth;
  SamplerState.Handle filter;
}

KERNEL handles(uint id : SV_DispatchThreadID, StructuredBuffer<Material> materials,
               uniform TextureCube<float4>.Handle sky, RWStructuredBuffer<float4> y) {
  let material = materials[id];
  y[id] = material.color.SampleLevel(material.filter, float2(0), 0) * material.gain +
          sky.SampleLevel(material.filter, float3(1), 0) + material.depth.Load(int3(0));
}

struct Attributes {
  float3 position : POSITION;
  float2x3 frame;
}

enum Kind { plain, lit, shadowed }

struct Written {
  float4 clip : SV_Position;
  float spare;
  half2 uv : TEXCOORD1;
  Kind kind;
  float fog;
}

[shader("vertex")]
Written place(Attributes given, int2 cell : CELL, uint vertex : SV_VertexID,
              uint instance : SV_InstanceID, Tensor<float, 2> heights, uniform bool flip,
              uniform float scale, out float glow : GLOW) {
  glow = flip ? 1 : 0;
  let clip = float4(given.position * scale + given.frame[1], heights[cell]);
  return { clip, 0, half2(cell), Kind(vertex + instance), 1 };
}

struct Targets {
  float2 motion : SV_Target2;
  uint id : SV_Target0;
  float depth : SV_Depth;
}

[shader("fragment")]
Targets paint(noperspective float light : GLOW, centroid float fog, sample float2 place : TEXCOORD1,
              Kind kind, float4 pixel : SV_Position, bool front : SV_IsFrontFace, Texture2D albedo,
              SamplerState filter, uniform float scale, RWStructuredBuffer<uint> seen,
              uniform bool flip) {
  if (!front) discard;
  if (kind == Kind.lit) light += albedo.Sample(filter, place).r;
  InterlockedAdd(seen[0], 1);
  return { ddx_fine(place) * scale * ddy_coarse(fog) * light, flip ? uint(kind) : 0, pixel.z };
}

[shader("fragment")] void nothing() {}
[shader("fragment")] float4 misread(float3 place : TEXCOORD1) : SV_Target { return place.xyzz; }
[shader("fragment")] float4 unwritten(float3 normal) : SV_Target { return normal.xyzz; }
[shader("fragment")] float4 clashing(uniform int scale) : SV_Target { return scale; }
[shader("fragment")] [earlydepthstencil] void early(RWStructuredBuffer<int> y) { y[0] = 1; }

struct Payload { float distance; }
struct Sphere { float3 normal; }

[shader("raygeneration")]
void generate(RaytracingAccelerationStructure scene, RWTexture2D<float> image, uniform float reach) {
  Payload payload = {};
  let ray = RayDesc(float3(0), 0, float3(0, 0, 1), reach);
  TraceRay(scene, RAY_FLAG_NONE, 0xff, 0, 0, 0, ray, payload);
  CallShader(0, payload);
  image[DispatchRaysIndex().xy] = payload.distance;
}

[shader("miss")] void missed(inout Payload payload, uniform float reach, Tensor<float, 1> gains) {
  payload.distance = reach * gains[0];
}

[shader("closesthit")]
void closest(inout Payload payload, BuiltInTriangleIntersectionAttributes hit,
             Tensor<float, 1> gains) {
  payload.distance = RayTCurrent() * gains[PrimitiveIndex()] + hit.barycentrics.x;
}

[shader("anyhit")]
void cut(inout Payload payload, Sphere hit, uniform float reach) {
  if (hit.normal.x > reach) IgnoreHit();
}

[shader("intersection")]
void intersect(StructuredBuffer<float4> spheres) {
  ReportHit(spheres[PrimitiveIndex()].w, 0, Sphere(ObjectRayDirection()));
}

[shader("callable")] void called(inout Payload payload, uniform float gain) { payload.distance *= gain; }

KERNEL query(uint id : SV_DispatchThreadID, RaytracingAccelerationStructure scene,
             RWStructuredBuffer<float> y) {
  RayQuery<RAY_FLAG_NONE> search;
  search.TraceRayInline(scene, RAY_FLAG_NONE, 0xff, RayDesc(float3(0), 0, float3(0, 0, 1), 9));
  search.Proceed();
  y[id] = search.CommittedRayT();
}

KERNEL unlevelled(Texture2D t, SamplerState s, RWTexture2D<float4> y) {
  y[uint2(0)] = t.Sample(s, float2(0));
}
KERNEL three_floats(RWTexture2D<float3> t) {}
KERNEL signed_texel(RWTexture2D<int> t) {}
KERNEL normalised(RWTexture2D<unorm float4> t) {}
KERNEL halves(Texture2D<half4> t) {}
KERNEL one_axis(Texture1D t) {}
KERNEL combined(Sampler1D t) {}
KERNEL listed(Texture2D t[]) {}
KERNEL writing_handle(uniform RWTexture2D<float>.Handle t) {}
[shader("vertex")] float4 wide(double t) : SV_Position { return float(t); }
[shader("vertex")] float4 viewed(uint t : SV_ViewID) : SV_Position { return t; }
[shader("closesthit")] void indexed(inout Payload payload, uint t : SV_PrimitiveID) {}
[shader("fragment")] void relayed(Texture2D.Handle t) {}
[shader("miss")] void unmarked(inout Payload payload, float t) {}
[shader("vertex")] float4 nowhere() : COLOR { return 0; }
