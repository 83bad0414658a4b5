import plait;

[shader("compute")] [numthreads(256, 1, 1)]
void saxpy(uint3 id : SV_DispatchThreadID,
           StructuredBuffer<float> x, RWStructuredBuffer<float> y, uniform float a) {
  y[id.x] += a * x[id.x];
}

[shader("compute")] [numthreads(1, 1, 1)]
void words(RWStructuredBuffer<uint> to, uniform int i, uniform uint u, uniform float f) {
  to[0] = asuint(i);
  to[1] = u;
  to[2] = asuint(f);
}

struct Body {
  float3 place;
  int charge;
}

[shader("compute")] [numthreads(1, 1, 1)]
void echo(RWStructuredBuffer<float> to, uniform int i, uniform uint u, uniform bool b,
          uniform float2 v, uniform int3 w, uniform Body body) {
  float all[] = {float(i), float(u), float(b), v.x, v.y, float(w.x), float(w.y), float(w.z),
                 body.place.z, float(body.charge)};
  for (int at = 0; at < 10; ++at) to[at] = all[at];
}

[shader("compute")] [numthreads(64, 1, 1)]
void charge(uint id : SV_DispatchThreadID, RWStructuredBuffer<Body> bodies) {
  bodies[id].charge += int(bodies[id].place.y);
}

extern static const uint kGroup = 8;
extern static const float kScale = 1;

[shader("compute")] [numthreads(kGroup, kGroup, 1)]
void scale(uint2 id : SV_DispatchThreadID, Tensor<float, 2> from, RWTensor<float, 2> to) {
  to[id.y, id.x] = kScale * from[id.y, id.x];
}

[shader("compute")] [numthreads(4, 1, 1)]
void count(RWStructuredBuffer<uint> total) {
  InterlockedAdd(total[0], 1);
}

[shader("compute")] [numthreads(1, 1, 1)]
void infer(MlpLayer<float, 2, 1> layer, RWStructuredBuffer<float> to) {
  float x[2] = {3, 4};
  to[0] = layer.apply(x)[0];
}
