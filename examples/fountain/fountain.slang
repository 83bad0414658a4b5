// Drops of a fountain. Each kernel does one thing to one drop, and Plait makes them one loop.

struct Drop {
  float3 position;
  float3 velocity;
  uint bounces;
}

[shader("compute")] [numthreads(256, 1, 1)]
void weigh(uint i : SV_DispatchThreadID, RWStructuredBuffer<float3> force, uniform float gravity) {
  force[i] = float3(0, -gravity, 0);
}

[shader("compute")] [numthreads(256, 1, 1)]
void blow(uint i : SV_DispatchThreadID, StructuredBuffer<Drop> drops,
          RWStructuredBuffer<float3> force, uniform float3 wind, uniform float drag) {
  force[i] += drag * (wind - drops[i].velocity);
}

[shader("compute")] [numthreads(256, 1, 1)]
void advance(uint i : SV_DispatchThreadID, StructuredBuffer<float3> force,
             RWStructuredBuffer<Drop> drops, uniform float time) {
  drops[i].velocity += time * force[i];
  drops[i].position += time * drops[i].velocity;
}

[shader("compute")] [numthreads(256, 1, 1)]
void bounce(uint i : SV_DispatchThreadID, RWStructuredBuffer<Drop> drops, uniform float spring) {
  if (drops[i].position.y >= 0) return;
  drops[i].position.y *= -spring;
  drops[i].velocity.y *= -spring;
  drops[i].bounces += 1;
}
