// One token on a GPU is a long chain of small dispatches, each of which costs about as much in
// latency as in bandwidth. So a kernel here does the work of several ops, and asks for all that it
// will read before it waits for any of it.

extern static const bool kHalf = false;  // Whether weights are f16 or f32.
extern static const uint kThreads = 256;

// Weights are read as words, so f16 needs nothing of the device.
float2 unpack(uint word) { return float2(f16tof32(word & 0xffff), f16tof32(word >> 16)); }

float weight(StructuredBuffer<uint> words, uint index) {
  return kHalf ? unpack(words[index / 2])[index % 2] : asfloat(words[index]);
}

/// x[row] = the token's embedding + the position's. `table` holds the tokens from `first` on, and
/// rows whose token is in another piece of the table are left alone.
[shader("compute")] [numthreads(256, 1, 1)]
void embed(uint2 id : SV_DispatchThreadID, StructuredBuffer<int> position,
           StructuredBuffer<int> tokens, StructuredBuffer<uint> table,
           StructuredBuffer<uint> places, uniform uint first, uniform uint count,
           uniform uint width, RWStructuredBuffer<float> x) {
  let token = uint(tokens[id.y]) - first;
  let place = uint(position[0]) + id.y;
  if (token >= count) return;
  x[id.y * width + id.x] =
      weight(table, token * width + id.x) + weight(places, place * width + id.x);
}

// ---- A linear layer

extern static const uint kRows = 4;  // The outputs of one group.
extern static const uint kEnding = 0;
static const uint kAppend = 0, kGelu = 1, kResidual = 2, kPlain = 3;
static const bool kNormed = kEnding < kResidual;

static const uint kSums = kRows + 2;  // The last two are of x and of its squares.
static const uint kFan = 16;          // A group has kSums * kFan threads or more.
groupshared float partial[kSums][kThreads + kFan];
groupshared float gathered[kSums][kFan + 1];

float gelu(float x) { return x / (1 + exp(min(-1.5957691216 * (x + 0.044715 * x * x * x), 80.0))); }

float total(uint sum) {
  float result = 0;
  [ForceUnroll] for (uint i = 0; i < kFan; ++i) result += gathered[sum][i];
  return result;
}

/// kAppend:   y[position] = weights * norm(x) + bias
/// kGelu:     y = gelu(weights * norm(x) + bias)
/// kResidual: y += weights * x + bias
/// kPlain:    y = weights * x
///
/// All of the layer norm is in the weights but the division by x's deviation, which can come last.
[shader("compute")] [numthreads(kThreads, 1, 1)]
void linear(uint group : SV_GroupID, uint thread : SV_GroupIndex, StructuredBuffer<uint4> weights,
            StructuredBuffer<float> bias, StructuredBuffer<float4> x,
            StructuredBuffer<int> position, uniform uint inputs, uniform uint outputs,
            uniform float epsilon, RWStructuredBuffer<float> y) {
  let loads = inputs / (kHalf ? 8 : 4);  // Of 16 bytes, in one row.
  let share = 1.0 / inputs;
  let row = min(group * kRows + thread % kRows, outputs - 1);
  let token = kEnding == kAppend ? uint(position[0]) : 0;
  let offset = kEnding == kPlain ? 0.0 : bias[row];
  let before = kEnding == kResidual && thread < kRows ? y[row] : 0.0;

  float sums[kSums] = {};
  for (uint first = 0; first < loads; first += kThreads) {
    let i = min(first + thread, loads - 1);
    uint4 w[kRows];
    [ForceUnroll] for (uint r = 0; r < kRows; ++r) {
      w[r] = weights[min(group * kRows + r, outputs - 1) * loads + i];
    }
    let low = x[kHalf ? 2 * i : i];
    let high = kHalf ? x[2 * i + 1] : float4(0);
    // Without it, NVIDIA's assembler saves registers by waiting for one load before the next.
    GroupMemoryBarrierWithGroupSync();
    if (first + thread >= loads) continue;
    [ForceUnroll] for (uint r = 0; r < kRows; ++r) {
      sums[r] += kHalf ? dot(float4(unpack(w[r].x), unpack(w[r].y)), low) +
                             dot(float4(unpack(w[r].z), unpack(w[r].w)), high)
                       : dot(asfloat(w[r]), low);
    }
    sums[kRows] += dot(low + high, float4(1));
    sums[kRows + 1] += dot(low, low) + dot(high, high);
  }

  let wanted = kNormed ? kSums : kRows;
  [ForceUnroll] for (uint s = 0; s < kSums; ++s) {
    if (s < wanted) partial[s][thread] = sums[s];
  }
  GroupMemoryBarrierWithGroupSync();
  if (thread < wanted * kFan) {
    uint s = thread / kFan, lane = thread % kFan;
    float sum = 0;
    [ForceUnroll] for (uint i = 0; i < kThreads; i += kFan) sum += partial[s][i + lane];
    gathered[s][lane] = sum;
  }
  GroupMemoryBarrierWithGroupSync();
  if (thread >= kRows || group * kRows + thread >= outputs) return;

  float result = total(thread);
  if (kNormed) {
    let mean = total(kRows) * share;
    result *= rsqrt(max(total(kRows + 1) * share - mean * mean, 0.0) + epsilon);
  }
  y[token * outputs + row] = kEnding == kGelu ? gelu(result + offset) : before + result + offset;
}

// ---- Attention

extern static const uint kHead = 64;
extern static const uint kDepth = 10; // The keys that a thread has in flight.

static const uint kParts = kHead / 4;            // The threads that share a key.
static const uint kSlots = kThreads / kParts;    // The keys that are read side by side.
static const uint kTile = kSlots * kDepth;
groupshared float products[kTile][kParts + 1];
groupshared float scores[kTile];
groupshared float peaks[kSlots];
groupshared float masses[kSlots];
groupshared float blends[kSlots][kHead];

/// A group is one head of the token at `position`. A row of `history` is a token's queries, keys
/// and values. Each slot keeps a running softmax over its own keys, and they are merged at the end.
[shader("compute")] [numthreads(kThreads, 1, 1)]
void attend(uint head : SV_GroupID, uint thread : SV_GroupIndex, StructuredBuffer<float4> history,
            StructuredBuffer<int> position, uniform uint heads, RWStructuredBuffer<float> y) {
  uint slot = thread / kParts, part = thread % kParts;
  let last = uint(position[0]);
  uint third = heads * kParts, column = head * kParts + part;

  float peak = -1e30, mass = 0;
  float4 blend = 0;
  for (uint first = 0; first <= last; first += kTile) {
    float4 keys[kDepth], values[kDepth];
    [ForceUnroll] for (uint d = 0; d < kDepth; ++d) {
      let token = first + d * kSlots + slot;
      keys[d] = token <= last ? history[(token * 3 + 1) * third + column] : float4(0);
      values[d] = token <= last ? history[(token * 3 + 2) * third + column] : float4(0);
    }
    GroupMemoryBarrierWithGroupSync();  // As in `linear`, it keeps the loads together.
    let query = history[last * 3 * third + column];
    [ForceUnroll] for (uint d = 0; d < kDepth; ++d) {
      products[d * kSlots + slot][part] = dot(query, keys[d]);
    }
    GroupMemoryBarrierWithGroupSync();
    for (uint key = thread; key < kTile; key += kThreads) {
      float score = 0;
      [ForceUnroll] for (uint i = 0; i < kParts; ++i) score += products[key][i];
      scores[key] = first + key <= last ? score * rsqrt(float(kHead)) : -2e30;
    }
    GroupMemoryBarrierWithGroupSync();
    let before = peak;
    [ForceUnroll] for (uint d = 0; d < kDepth; ++d) peak = max(peak, scores[d * kSlots + slot]);
    let fade = exp(before - peak);
    mass *= fade;
    blend *= fade;
    [ForceUnroll] for (uint d = 0; d < kDepth; ++d) {
      let share = exp(scores[d * kSlots + slot] - peak);
      mass += share;
      blend += share * values[d];
    }
  }

  if (part == 0) peaks[slot] = peak;
  GroupMemoryBarrierWithGroupSync();
  float highest = peak;
  [ForceUnroll] for (uint s = 0; s < kSlots; ++s) highest = max(highest, peaks[s]);
  let fade = exp(peak - highest);
  if (part == 0) masses[slot] = mass * fade;
  [ForceUnroll] for (uint i = 0; i < 4; ++i) blends[slot][4 * part + i] = blend[i] * fade;
  GroupMemoryBarrierWithGroupSync();
  if (thread >= kHead) return;

  float2 sum = 0;
  [ForceUnroll] for (uint s = 0; s < kSlots; ++s) sum += float2(blends[s][thread], masses[s]);
  y[head * kHead + thread] = sum.x / sum.y;
}
