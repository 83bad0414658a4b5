// The structs have their twins in support.hpp.
struct Ray {
  float3 origin, direction;
  uint mask, hit_offset, hit_stride, miss;
}
struct Result {
  float distance;
  uint tag, id, instance, geometry, primitive;
}
struct Surface {
  float radius;
}
struct Call {
  uint value;
}

extern static const uint kTag = 0;

RayDesc describe(Ray ray) {
  RayDesc desc = {ray.origin, 0, ray.direction, 1000};
  return desc;
}

[shader("raygeneration")]
void cast(RaytracingAccelerationStructure scene, StructuredBuffer<Ray> rays,
          RWStructuredBuffer<Result> results) {
  let at = DispatchRaysIndex();
  let size = DispatchRaysDimensions();
  let index = (at.z * size.y + at.y) * size.x + at.x;
  let ray = rays[index];
  Result result = {-2, 0, 0, 0, 0, 0};
  TraceRay(scene, RAY_FLAG_NONE, ray.mask, ray.hit_offset, ray.hit_stride, ray.miss, describe(ray),
           result);
  results[index] = result;
}

[shader("miss")]
void missed(inout Result result) {
  result.distance = -1;
  result.tag = kTag;
}

Result here(uint tag) {
  Result result = {0, tag, InstanceID(), InstanceIndex(), GeometryIndex(), PrimitiveIndex()};
  return result;
}

[shader("closesthit")]
void hit(inout Result result, in BuiltInTriangleIntersectionAttributes where) {
  result = here(kTag);
  result.distance = RayTCurrent();
}

[shader("anyhit")]
void skip_even(inout Result result, in BuiltInTriangleIntersectionAttributes where) {
  if (PrimitiveIndex() % 2 == 0) IgnoreHit();
}

// Each is a centre and a radius.
[shader("intersection")]
void meet_sphere(StructuredBuffer<float4> spheres) {
  let sphere = spheres[PrimitiveIndex()];
  let from = ObjectRayOrigin() - sphere.xyz;
  let a = dot(ObjectRayDirection(), ObjectRayDirection());
  let b = dot(from, ObjectRayDirection());
  let square = b * b - a * (dot(from, from) - sphere.w * sphere.w);
  Surface surface = {sphere.w};
  if (square >= 0) ReportHit((-b - sqrt(square)) / a, 0, surface);
}

[shader("closesthit")]
void hit_sphere(inout Result result, in Surface surface) {
  result = here(uint(100 * surface.radius));
  result.distance = RayTCurrent();
}

// A mirror that sends the ray straight back.
[shader("closesthit")]
void rebound(inout Result result, in BuiltInTriangleIntersectionAttributes where,
             RaytracingAccelerationStructure scene) {
  RayDesc ray = {WorldRayOrigin() + RayTCurrent() * WorldRayDirection(), 0.01, -WorldRayDirection(),
                 1000};
  Result further = result;
  TraceRay(scene, RAY_FLAG_NONE, 0xff, 0, 0, 0, ray, further);
  result = further;
  result.distance += RayTCurrent();
}

[shader("raygeneration")]
void call(RWStructuredBuffer<uint> values, uniform uint step) {
  let index = DispatchRaysIndex().x;
  Call data = {values[index] + step};
  CallShader(index % 2, data);
  values[index] = data.value;
}

[shader("callable")]
void multiply(inout Call data, uniform uint factor, uniform uint step) {
  data.value = data.value * factor + step;
}

[shader("callable")]
void look_up(inout Call data, StructuredBuffer<uint> table) { data.value = table[data.value]; }

[shader("raygeneration")]
void paint(RaytracingAccelerationStructure scene, RWTexture2D<float> depth) {
  RayDesc ray = {float3(DispatchRaysIndex().xy, 0), 0, float3(0, 0, 1), 1000};
  Result result = {-2, 0, 0, 0, 0, 0};
  TraceRay(scene, RAY_FLAG_NONE, 0xff, 0, 0, 0, ray, result);
  depth[DispatchRaysIndex().xy] = result.distance;
}

[shader("compute")]
[numthreads(32, 1, 1)]
void query(uint3 id: SV_DispatchThreadID, RaytracingAccelerationStructure scene,
           StructuredBuffer<Ray> rays, RWStructuredBuffer<Result> results) {
  RayQuery<RAY_FLAG_NONE> search;
  search.TraceRayInline(scene, RAY_FLAG_NONE, rays[id.x].mask, describe(rays[id.x]));
  while (search.Proceed()) {}
  Result result = {-1, 0, 0, 0, 0, 0};
  if (search.CommittedStatus() == COMMITTED_TRIANGLE_HIT) {
    result = {search.CommittedRayT(), 0, search.CommittedInstanceID(),
              search.CommittedInstanceIndex(), search.CommittedGeometryIndex(),
              search.CommittedPrimitiveIndex()};
  }
  results[id.x] = result;
}
