// Hit shaders only say what a ray met; the loop over bounces is in `trace`. The scene is lit by a
// sky and a wide sun, and stands on an endless ground, which needs no geometry.

static const float kPi = 3.14159265;
static const uint kBounces = 7;
static const float kFar = 1e4;
static const float3 kToSun = float3(-0.52, 0.68, 0.517);
static const float kSunCosine = 0.993;  // Of its radius.
static const float3 kSunLight = float3(3.9, 3.4, 2.7);  // On a surface that faces it.

enum Finish : uint { paint, metal, glass }

struct Material {
  float3 colour;
  Finish finish;
  float roughness;
  float3 emission;
}
struct Vertex {
  float3 position, tint;
}
struct Face {
  float3 normals[3];
  uint material;
}
struct Camera {
  float3 origin, forward, right, up;
}

struct Hit {
  float distance;  // Negative for a miss.
  float3 flat, smooth;  // Normals of any length. `flat` points outward.
  float3 tint;
  uint material;
}
struct Nothing {
  float unused;
}

[shader("miss")]
void escape(inout Hit hit) { hit.distance = -1; }

[shader("closesthit")]
void hit_triangle(inout Hit hit, in BuiltInTriangleIntersectionAttributes where,
                  StructuredBuffer<Vertex> vertices, StructuredBuffer<uint3> indices,
                  StructuredBuffer<Face> faces) {
  let face = faces[PrimitiveIndex()];
  let corners = indices[PrimitiveIndex()];
  let a = vertices[corners.x];
  let b = vertices[corners.y];
  let c = vertices[corners.z];
  let w = float3(1 - where.barycentrics.x - where.barycentrics.y, where.barycentrics);
  hit.distance = RayTCurrent();
  hit.flat = cross(normalize(b.position - a.position), normalize(c.position - a.position));
  hit.smooth = w.x * face.normals[0] + w.y * face.normals[1] + w.z * face.normals[2];
  hit.tint = w.x * a.tint + w.y * b.tint + w.z * c.tint;
  hit.material = face.material;
}

// Every sphere is an instance of the one with radius 1.
[shader("intersection")]
void meet_sphere() {
  let direction = ObjectRayDirection();
  let middle = -dot(ObjectRayOrigin(), direction) / dot(direction, direction);
  let nearest = ObjectRayOrigin() + middle * direction;
  let inside = 1 - dot(nearest, nearest);
  if (inside < 0) return;
  let reach = sqrt(inside / dot(direction, direction));
  Nothing nothing = {0};
  ReportHit(middle - reach >= RayTMin() ? middle - reach : middle + reach, 0, nothing);
}

[shader("closesthit")]
void hit_sphere(inout Hit hit, in Nothing nothing) {
  hit.distance = RayTCurrent();
  hit.flat = WorldRayOrigin() + RayTCurrent() * WorldRayDirection() -
             mul(ObjectToWorld3x4(), float4(0, 0, 0, 1));
  hit.smooth = hit.flat;
  hit.tint = 1;
  hit.material = InstanceID();
}

uint hash(uint x) {
  x = (x ^ x >> 16) * 0x7feb352d;
  x = (x ^ x >> 15) * 0x846ca68b;
  return x ^ x >> 16;
}

// Pairs from the Sobol sequence, Owen-scrambled anew for each pixel and each use, so that even a few
// samples cover the square evenly.
struct Random {
  uint seed, sample;

  // Each bit is flipped by a function of those below it.
  [mutating] uint scramble(uint x) {
    seed = hash(seed + 0x9e3779b9);
    x += seed;
    x ^= x * 0x6c50b47c;
    x ^= x * 0xb82f1e52;
    x ^= x * 0xc7afe638;
    return reversebits(x ^ x * 0x8d22f6e6);
  }

  [mutating] float2 next() {
    let index = scramble(reversebits(sample));
    var second = index;
    second ^= second >> 1 & 0x55555555;
    second ^= second >> 2 & 0x33333333;
    second ^= second >> 4 & 0x0f0f0f0f;
    second ^= second >> 8 & 0x00ff00ff;
    second ^= second >> 16;
    return float2(scramble(index) >> 8, scramble(second) >> 8) / float(1 << 24);
  }
}

// The direction with this cosine to `axis`, so many turns around it.
float3 around(float3 axis, float cosine, float turns) {
  let u = normalize(cross(axis, abs(axis.x) < 0.5 ? float3(1, 0, 0) : float3(0, 1, 0)));
  let angle = 2 * kPi * turns;
  return cosine * axis +
         sqrt(saturate(1 - cosine * cosine)) * (cos(angle) * u + sin(angle) * cross(axis, u));
}

float3 sky(float3 direction) {
  return lerp(float3(0.75, 0.72, 0.7), float3(0.1, 0.19, 0.42), sqrt(saturate(direction.y)));
}

// Tiles that fade with distance.
Material ground(float3 at) {
  let tile = int2(floor(at.xz * 2));
  let contrast = ((tile.x + tile.y & 1) - 0.5) * 0.12 / (1 + 0.08 * dot(at, at));
  Material material = {float3(0.27, 0.28, 0.31) + contrast, Finish.paint, 0.06, float3(0)};
  return material;
}

float3 fresnel(float3 head_on, float cosine) {
  let m = saturate(1 - cosine);
  return head_on + (1 - head_on) * (m * m * m * m * m);
}

// The share of the light from `from` that leaves toward `to`: a matte base under a GGX highlight.
float3 reflected(Material material, float3 normal, float3 to, float3 from, bool shiny) {
  let metal = material.finish == Finish.metal;
  let matte = metal ? float3(0) : material.colour * dot(normal, from) / kPi;
  if (!shiny) return matte;
  let middle = normalize(to + from);
  let square = material.roughness * material.roughness + 0.002;
  let spread = lerp(1, square, dot(normal, middle) * dot(normal, middle));
  let facets = square / (kPi * spread * spread);
  return matte + fresnel(metal ? material.colour : 0.04, dot(to, middle)) * facets *
                     dot(normal, from) / (4 * max(dot(to, middle) * dot(to, middle), 0.1));
}

static const uint kAnyWillDo =
    RAY_FLAG_ACCEPT_FIRST_HIT_AND_END_SEARCH | RAY_FLAG_SKIP_CLOSEST_HIT_SHADER;

Hit cast(RaytracingAccelerationStructure world, float3 origin, float3 direction, float reach,
         uint flags) {
  RayDesc ray = {origin, 0, direction, reach};
  Hit hit = {0, float3(0), float3(0), float3(0), 0};
  TraceRay(world, flags, 0xff, 0, 0, 0, ray, hit);
  return hit;
}

[shader("raygeneration")]
void trace(RaytracingAccelerationStructure world, StructuredBuffer<Material> materials,
           RWStructuredBuffer<float3> light, uniform Camera camera, uniform uint sample) {
  let pixel = DispatchRaysIndex().xy;
  let size = DispatchRaysDimensions().xy;
  let index = pixel.y * size.x + pixel.x;
  Random random = {hash(index), sample};
  let film = 2 * (pixel + random.next()) / size - 1;
  var origin = camera.origin;
  var direction = normalize(camera.forward + film.x * camera.right - film.y * camera.up);

  float3 gathered = 0, weight = 1;
  var sees_sun = true;  // Unless the last surface has looked for it.
  var shiny = true;     // Highlights seen in paint would only be specks.
  for (uint bounce = 0; bounce < kBounces; ++bounce) {
    let to_ground = direction.y < 0 ? clamp(-origin.y / direction.y, 0, kFar) : kFar;
    var hit = cast(world, origin, direction, to_ground, RAY_FLAG_NONE);
    Material material;
    if (hit.distance >= 0) {
      material = materials[hit.material];
      material.colour *= hit.tint;
    } else if (to_ground < kFar) {
      hit.distance = to_ground;
      hit.flat = hit.smooth = float3(0, 1, 0);
      material = ground(origin + to_ground * direction);
    } else {
      let sun = sees_sun && dot(direction, kToSun) > kSunCosine;
      gathered += weight * (sun ? kSunLight / (2 * kPi * (1 - kSunCosine)) : sky(direction));
      break;
    }
    gathered += weight * material.emission;

    // Files wind their faces and point their normals either way.
    let entering = dot(hit.flat, direction) < 0;
    let flat = normalize(entering ? hit.flat : -hit.flat);
    var normal = dot(hit.smooth, hit.smooth) > 0 ? normalize(hit.smooth) : flat;
    if (dot(normal, flat) < 0) normal = -normal;
    if (dot(normal, direction) >= 0) normal = flat;
    let cosine = -dot(normal, direction);
    let at = origin + hit.distance * direction;
    let clearance = flat * 1e-4 * (1 + 0.1 * hit.distance);
    origin = at + clearance;

    if (material.finish != Finish.glass) {
      let disc = random.next();
      let to_sun = around(kToSun, lerp(1, kSunCosine, disc.x), disc.y);
      if (dot(to_sun, normal) > 0 && cast(world, origin, to_sun, kFar, kAnyWillDo).distance < 0) {
        gathered += weight * kSunLight * reflected(material, normal, -direction, to_sun, shiny);
      }
      sees_sun = false;
    }

    let glints = random.next().x < fresnel(0.04, cosine).x;
    let spread = random.next();
    let bent = refract(direction, normal, entering ? 1 / 1.5 : 1.5);
    if (material.finish == Finish.glass && !glints && any(bent != 0)) {
      origin = at - clearance;
      direction = bent;
      weight *= material.colour;
    } else if (material.finish != Finish.paint || glints) {
      let slope = material.roughness * material.roughness * spread.x / (1 - spread.x);
      direction = reflect(direction, around(normal, rsqrt(1 + slope), spread.y));
      direction -= 2 * min(dot(direction, flat), 0) * flat;
      if (material.finish == Finish.metal) weight *= fresnel(material.colour, cosine);
    } else {
      direction = around(normal, sqrt(1 - spread.x), spread.y);
      weight *= material.colour;
    }
    if (material.finish == Finish.paint) shiny = false;
    if (!(max(weight.r, max(weight.g, weight.b)) > 0.02) || any(isnan(direction))) break;
  }
  // The limit trades a little light for much less noise.
  if (!any(isnan(gathered))) light[index] += gathered * min(1, 8 / length(gathered));
}

// A filmic curve, then sRGB.
[shader("compute")]
[numthreads(256, 1, 1)]
void develop(uint3 id: SV_DispatchThreadID, StructuredBuffer<float3> light,
             RWStructuredBuffer<uint> pixels, uniform float exposure) {
  let x = 0.7 * exposure * light[id.x];
  let tone = saturate(x * (2.51 * x + 0.03) / (x * (2.43 * x + 0.59) + 0.14));
  let code = uint3(255 * select(tone < 0.0031308, 12.92 * tone, 1.055 * pow(tone, 1 / 2.4) - 0.055) + 0.5);
  pixels[id.x] = code.r | code.g << 8 | code.b << 16 | 0xff000000;
}
