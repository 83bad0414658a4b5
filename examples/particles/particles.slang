// Particles that flow along Aizawa's attractor, drawn as streaks of light.

float3 velocity(float3 p) {
  const float lift = 0.6 + 0.95 * p.z - p.z * p.z * p.z / 3 - dot(p.xy, p.xy) * (1 + 0.25 * p.z);
  return float3((p.z - 0.7) * p.x - 3.5 * p.y, 3.5 * p.x + (p.z - 0.7) * p.y,
                lift + 0.1 * p.z * p.x * p.x * p.x);
}

float3 runge_kutta(float3 p, float dt) {
  const float3 a = velocity(p);
  const float3 b = velocity(p + dt / 2 * a);
  const float3 c = velocity(p + dt / 2 * b);
  return p + dt / 6 * (a + 2 * b + 2 * c + velocity(p + dt * c));
}

// Moves each particle on by a time of its own, which draws a cloud out into a ribbon.
[shader("compute")] [numthreads(64, 1, 1)]
void spread(uint3 id : SV_DispatchThreadID, RWStructuredBuffer<float4> ends) {
  float3 head = ends[2 * id.x + 1].xyz;
  const float time = 3 + 12 * ends[2 * id.x + 1].w;
  for (uint step = 0; step < 400; ++step) head = runge_kutta(head, time / 400);
  ends[2 * id.x + 1].xyz = head;
}

// A particle is the two ends of its streak: a place, and the speed there. The second is the head.
[shader("compute")] [numthreads(64, 1, 1)]
void advance(uint3 id : SV_DispatchThreadID, RWStructuredBuffer<float4> ends, uniform float dt,
             uniform uint steps) {
  float3 head = ends[2 * id.x + 1].xyz;
  for (uint step = 0; step < steps; ++step) head = runge_kutta(head, dt);
  const float3 tail = runge_kutta(head, -0.035);
  ends[2 * id.x] = float4(tail, length(velocity(tail)));
  ends[2 * id.x + 1] = float4(head, length(velocity(head)));
}

struct Streak {
  float4 position : SV_Position;
  float3 light : LIGHT;
}

[shader("vertex")]
Streak project(float4 end, uniform float turn, uniform float aspect, uniform float brightness) {
  const float tilt = 0.45;
  const float3 p = end.xyz - float3(0, 0, 0.72);
  const float across = cos(turn) * p.x - sin(turn) * p.y;
  const float along = sin(turn) * p.x + cos(turn) * p.y;
  const float up = cos(tilt) * p.z + sin(tilt) * along;
  const float away = 6 + cos(tilt) * along - sin(tilt) * p.z;
  const float2 lens = 3.6 * min(float2(1 / aspect, 1), float2(1, aspect));

  const float3 warm = lerp(float3(1.6, 0.55, 0.1), float3(0.8, 0.08, 0.3), smoothstep(0.5, 3, end.w));
  const float3 color = lerp(warm, float3(0.04, 0.3, 1), smoothstep(2.5, 4.8, end.w));
  return {float4(lens * float2(across, up), away / 2, away), brightness * color * pow(6 / away, 3)};
}

[shader("fragment")]
float4 emit(float3 light : LIGHT) : SV_Target {
  return float4(light, 0);
}

struct Screen {
  float4 position : SV_Position;
  float2 place : PLACE;
}

// One triangle that covers everything.
[shader("vertex")]
Screen cover(uint vertex : SV_VertexID) {
  const float2 place = float2(vertex & 1, vertex >> 1) * 2;
  return {float4(2 * place.x - 1, 1 - 2 * place.y, 0, 1), place};
}

// The smaller mip levels are the glow.
[shader("fragment")]
float4 develop(float2 place : PLACE, Texture2D<float4> light, SamplerState smooth) : SV_Target {
  uint width, height, levels;
  light.GetDimensions(0, width, height, levels);
  float3 sum = float3(0.002, 0.003, 0.008) + light.SampleLevel(smooth, place, 0).rgb;
  for (uint level = 2; level < levels; ++level) {
    for (uint tap = 0; tap < 7; ++tap) {
      const float2 side = float2(cos(0.9 * tap), sin(0.9 * tap)) * (1 << level) / float2(width, height);
      sum += 0.013 * light.SampleLevel(smooth, place + side, level).rgb;
    }
  }
  return float4(1 - exp(-sum), 1);
}
