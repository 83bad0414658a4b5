// Every element-wise function of up to three inputs, and casts. A thread takes two quads of a row.
#define OPS_CASTS
#include "walk.slang"
#ifdef OPS_I32
#include "elements.slang"
#else
#include "functions.slang"
#endif

// As in ops/elementwise.hpp.
enum Function : uint {
  Cast, Add, Subtract, Multiply, Select, MultiplyAdd, Divide, Minimum, Maximum, Clamp,
  Equal, NotEqual, Less, LessEqual, And, Or, IsNan, Negate, Abs, Sign, Floor, Ceil, Round,
  Power, Sqrt, Rsqrt, Exp, Log, Sin, Cos, Tan, Tanh, Erf, Sigmoid, Silu, Gelu, GeluTanh,
}

struct Plan {
  Walk<4> walk;  // The inputs, then the output.
  Wide length;
  Wide steps[4];
  Wide constants[3];  // The bits of a Number.
  uint types[4];
  Function function;
  uint threads;  // For one row. A multiple of 4 if it is tiled.
  uint tiled;
  uint unused;
}

Number least(Number a, Number b) { return is_nan(a) || (!is_nan(b) && a < b) ? a : b; }
Number most(Number a, Number b) { return is_nan(a) || (!is_nan(b) && a > b) ? a : b; }
bool is_true(Number a) { return is_nan(a) || a != 0; }

Number apply(Function function, Number a, Number b, Number c) {
  let ordered = !is_nan(a) && !is_nan(b);
  switch (function) {
    case Function.Select: return is_true(a) ? b : c;
    case Function.MultiplyAdd: return a * b + c;
    case Function.Minimum: return least(a, b);
    case Function.Maximum: return most(a, b);
    case Function.Clamp: return least(most(a, b), c);
    case Function.Equal: return Number(ordered && a == b);
    case Function.NotEqual: return Number(!(ordered && a == b));
    case Function.Less: return Number(ordered && a < b);
    case Function.LessEqual: return Number(ordered && a <= b);
    case Function.And: return Number(is_true(a) && is_true(b));
    case Function.Or: return Number(is_true(a) || is_true(b));
    case Function.IsNan: return Number(is_nan(a));
    case Function.Negate: return -a;
    case Function.Abs: return abs(a);
    case Function.Sign: return is_nan(a) ? a : Number(int(a > 0) - int(a < 0));
#ifdef OPS_I32
    case Function.Divide: return b == 0 ? 0 : b == -1 ? -a : a / b;
#else
    case Function.Divide: return a / b;
    case Function.Floor: return floor(a);
    case Function.Ceil: return ceil(a);
    case Function.Round: return round(a);
    case Function.Power: return power_of(a, b);
    case Function.Sqrt: return a < 0 ? not_a_number() : sqrt(a);
    case Function.Rsqrt: return a < 0 ? not_a_number() : 1 / sqrt(a);
    case Function.Exp: return exp_of(a);
    case Function.Log: return log_of(a);
    case Function.Sin: return sine_of(a, 0);
    case Function.Cos: return sine_of(a, 1);
    case Function.Tan: return sine_of(a, 0) / sine_of(a, 1);
    case Function.Tanh: return tanh_of(a);
    case Function.Erf: return erf_of(a);
    case Function.Sigmoid: return sigmoid_of(a);
    case Function.Silu: return a * sigmoid_of(a);
    case Function.Gelu: return a / 2 * erfc_of(a * REAL(-0.7071067811865476));
    case Function.GeluTanh:
      return a * sigmoid_of(a * REAL(1.5957691216057308) * (1 + REAL(0.044715) * a * a));
#endif
    default: return a;
  }
}

// The loop turns the vectors round in place of indexing them, so it has one copy of `apply` and
// they stay in registers.
[ForceInline] Number4 apply(Function function, Number4 a, Number4 b, Number4 c) {
  if (function == Function.Cast) return a;
  if (function == Function.Add) return a + b;
  if (function == Function.Subtract) return a - b;
  if (function == Function.Multiply) return a * b;
  Number4 x = a, y = b, z = c;
  [loop] for (int i = 0; i < 4; ++i) {
    x = Number4(x.yzw, apply(function, x.x, y.x, z.x));
    y = y.yzwx;
    z = z.yzwx;
  }
  return x;
}

[ForceInline] Quad fetch_input(PlaitRaw from, uint type, Index first, Index step, int count) {
  if (type == kNone) return {};
  return fetch(from, type, first, step, count);
}

[ForceInline] Number4 decode_input(Quad quad, uint type, Wide constant) {
  if (type != kNone) return decode(quad, type);
#ifdef OPS_F64
  return Number4(double_of(constant.low, constant.high));
#else
  return Number4(bit_cast<Number>(constant.low));
#endif
}

[shader("compute")] [numthreads(kGroup, 1, 1)]
void elementwise(uint id : SV_DispatchThreadID, PlaitRaw a, PlaitRaw b, PlaitRaw c, PlaitRWRaw out,
                 uniform Plan plan) {
  uint row = 0, quad = id;
  if (plan.tiled != 0) {
    // An input runs across the rows. 32 threads take 16 elements of 8 rows, which is whole memory
    // sectors both ways, and four such sets take 32 rows.
    let tiles = plan.threads / 4;
    let band = (id >> 7) / tiles;
    row = band * 32 + (id >> 2 & 24) + (id & 7);
    quad = ((id >> 7) - band * tiles) * 4 + (id >> 3 & 3);
    if (row >= plan.walk.rows) return;
  } else if (plan.walk.rank != 0) {
    row = id / plan.threads;
    quad = id - row * plan.threads;
  }
  let start = plan.walk.start_of(row);
  let near = Index(quad) * 4;
  let far = near + Index(plan.threads) * 4;
  let near_count = remaining(plan.length.get(), near);
  let far_count = remaining(plan.length.get(), far);

#define FETCH(from, i, at) \
  fetch_input(from, plan.types[i], start[i] + at * plan.steps[i].get(), plan.steps[i].get(), at##_count)
#define DECODE(quad, i) decode_input(quad, plan.types[i], plan.constants[i])
  Quad x = FETCH(a, 0, near), y = FETCH(b, 1, near), z = FETCH(c, 2, near);
  let next_x = FETCH(a, 0, far);
  let next_y = FETCH(b, 1, far);
  let next_z = FETCH(c, 2, far);
  Index at = near;
  int count = near_count;
  [loop] for (int turn = 0; turn < 2 && count > 0; ++turn) {
    let step = plan.steps[3].get();
    let values = apply(plan.function, DECODE(x, 0), DECODE(y, 1), DECODE(z, 2));
    put(out, plan.types[3], start[3] + at * step, step, count, values);
    x = next_x;
    y = next_y;
    z = next_z;
    at = far;
    count = far_count;
  }
}
