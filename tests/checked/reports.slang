[shader("compute")] [numthreads(1, 1, 1)]
void poke(StructuredBuffer<uint> at, RWStructuredBuffer<uint> y) { y[at[0]] += 1; }

[shader("compute")] [numthreads(8, 1, 1)]
void copy(uint id : SV_DispatchThreadID, StructuredBuffer<uint> x, RWStructuredBuffer<uint> y) {
  y[id] = x[id];
}

[shader("compute")] [numthreads(64, 1, 1)]
void shift(int id : SV_DispatchThreadID, StructuredBuffer<uint> x, RWStructuredBuffer<uint> y,
           uniform int by) {
  y[id] = x[id + by];
}

[shader("vertex")]
float4 cover(uint vertex : SV_VertexID, uniform StructuredBuffer<float> depths, uniform uint depth)
    : SV_Position {
  return float4(vertex == 1 ? 3 : -1, vertex == 2 ? 3 : -1, depths[depth], 1);
}

[shader("fragment")]
float shade(uniform StructuredBuffer<float> shades, uniform uint which) : SV_Target {
  return shades[which];
}

struct Question { uint number; }

[shader("raygeneration")]
void ask(uniform RWStructuredBuffer<uint> answers) {
  Question question = {DispatchRaysIndex().x};
  CallShader(0, question);
  answers[DispatchRaysIndex().x] = question.number;
}

[shader("callable")]
void answer(inout Question question, uniform StructuredBuffer<uint> table) {
  question.number = table[question.number];
}
