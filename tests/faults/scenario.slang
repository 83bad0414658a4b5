[shader("compute")] [numthreads(64, 1, 1)]
void next(uint3 id : SV_DispatchThreadID, StructuredBuffer<uint> x, RWStructuredBuffer<uint> y) {
  y[id.x] = x[id.x] + 1;
}

[shader("vertex")]
float4 cover(uint id : SV_VertexID) : SV_Position {
  return float4(id == 1 ? 3 : -1, id == 2 ? 3 : -1, 0, 1);
}

[shader("fragment")]
float4 paint(uniform Texture2D image, uniform SamplerState sampler) : SV_Target {
  return image.Sample(sampler, float2(0.5));
}

struct Payload { float distance; }

[shader("raygeneration")]
void cast(RaytracingAccelerationStructure scene, RWStructuredBuffer<float> distances) {
  RayDesc ray = {float3(0), 0, float3(0, 0, 1), 1000};
  Payload payload = {0};
  TraceRay(scene, RAY_FLAG_NONE, 0xff, 0, 0, 0, ray, payload);
  distances[0] = payload.distance;
}

[shader("closesthit")]
void hit(inout Payload payload, in BuiltInTriangleIntersectionAttributes where) {
  payload.distance = RayTCurrent();
}
