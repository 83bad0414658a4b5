
// Neural layers. This file continues the module `plait`; src/core/mlp.cpp writes what it reads.
//
// A layer's buffer is rows of numbers, one for each output: the biases, then the weights of each
// input. A row is padded to equal blocks of at most 64 numbers and a multiple of 8. On a device with
// cooperative vectors, a half layer has its matrix once more at the next multiple of 64 bytes, in
// that device's own layout. On the CPU, where converting would cost more than multiplying, a half
// layer's rows hold floats.

/// What flows between layers. With cooperative vectors it can stay in the form that the hardware
/// multiplies, for as long as no single element is touched.
public struct MlpVector<T : __BuiltinFloatingPointType, let N : int> {
#ifdef PLAIT_COOPERATIVE_VECTORS
  typealias Values = CoopVec<T, N>;
#define PLAIT_MAP(whole, each) MlpVector<T, N> result; result.values = whole; return result;
#else
  typealias Values = T[N];
#define PLAIT_MAP(whole, each)                                                                     \
  MlpVector<T, N> result;                                                                          \
  [unroll] for (int i = 0; i < N; ++i) result.values[i] = each;                                    \
  return result;
#endif
  Values values;

  [ForceInline] public __init(T elements[N]) {
#ifdef PLAIT_COOPERATIVE_VECTORS
    [ForceUnroll] for (int i = 0; i < N; ++i) values[i] = elements[i];
#else
    values = elements;
#endif
  }
  [ForceInline] public T[N] elements() {
#ifdef PLAIT_COOPERATIVE_VECTORS
    T result[N];
    [ForceUnroll] for (int i = 0; i < N; ++i) result[i] = values[i];
    return result;
#else
    return values;
#endif
  }
  public __subscript(int index) -> T {
    [ForceInline] get { return values[index]; }
    [ForceInline] set { values[index] = newValue; }
  }

  [ForceInline] public MlpVector<T, N> relu() {
    PLAIT_MAP(max(values, Values(T(0))), max(values[i], T(0)))
  }
  /// `slope` is between 0 and 1.
  [ForceInline] public MlpVector<T, N> leaky_relu(T slope) {
    PLAIT_MAP(max(values, values * slope), max(values[i], values[i] * slope))
  }
  // Where a driver makes tanh of exponentials, large arguments give NaN. It is 1 from 10 on.
  [ForceInline] public MlpVector<T, N> tanh() {
    PLAIT_MAP(::tanh(clamp(values, Values(T(-10)), Values(T(10)))),
              __realCast<T>(::tanh(clamp(__realCast<float>(values[i]), -10.0, 10.0))))
  }
  [ForceInline] public MlpVector<T, N> sigmoid() {
    PLAIT_MAP(Values(T(1)) / (Values(T(1)) + exp(-values)),
              __realCast<T>(1 / (1 + exp(-__realCast<float>(values[i])))))
  }
  [ForceInline] MlpVector<T, N> plus(MlpVector<T, N> other) {
    PLAIT_MAP(values + other.values, values[i] + other.values[i])
  }
}

[ForceInline]
public MlpVector<T, N> operator +<T : __BuiltinFloatingPointType, let N : int>(MlpVector<T, N> a,
                                                                               MlpVector<T, N> b) {
  return a.plus(b);
}

/// A parameter that takes the result of Device::upload_mlp. T is half or float.
public struct MlpLayer<T : __BuiltinFloatingPointType, let Inputs : int, let Outputs : int> {
  public StructuredBuffer<uint4> plait_layer;
#ifdef PLAIT_REFLECTING
  T plait_inputs[Inputs];
  T plait_outputs[Outputs];
#else
  [ForceInline] public __init(StructuredBuffer<uint4> data) { plait_layer = data; }
#endif

  static const int kBlocks = (Outputs + 63) / 64;
  static const int kOctets = (Outputs + 8 * kBlocks - 1) / (8 * kBlocks);  // Of one block.

  /// weights * x + biases.
  [ForceInline] public MlpVector<T, Outputs> apply(MlpVector<T, Inputs> x) {
#ifdef PLAIT_COOPERATIVE_VECTORS
    if (sizeof(T) == 2) {
      let biases = uint64_t(plait_layer.plait_data);
      let weights = biases + ((Inputs + 1) * kBlocks * kOctets * 16 + 63) / 64 * 64;
      MlpVector<T, Outputs> y;
      y.values = coopVecMatMulAdd<T, Outputs, Inputs, T>(
          x.values, CoopVecComponentType.Float16, (void*)weights, CoopVecComponentType.Float16,
          (void*)biases, CoopVecComponentType.Float16, CoopVecMatrixLayout.InferencingOptimal, false,
          0);
      return y;
    }
#endif
    return MlpVector<T, Outputs>(multiply(x.elements()));
  }
  [ForceInline] public MlpVector<T, Outputs> apply(T x[Inputs]) {
    return apply(MlpVector<T, Inputs>(x));
  }

  // A block's sums stay in registers while the inputs go by. Unrolling the inputs too would outgrow
  // the instruction cache, and take drivers seconds to compile.
  T[Outputs] multiply(T x[Inputs]) {
    T y[Outputs];
    for (int block = 0; block < kBlocks; ++block) {
      float sums[8 * kOctets];
      [unroll] for (int i = 0; i < 8 * kOctets; ++i) sums[i] = 0;
      [loop] for (int row = 0; row <= Inputs; ++row) {
        let factor = row == 0 ? 1 : __realCast<float>(x[max(row - 1, 0)]);
        let first = (row * kBlocks + block) * kOctets;
        [ForceUnroll] for (int octet = 0; octet < kOctets; ++octet) {
          let numbers = eight(first + octet);
          [ForceUnroll] for (int i = 0; i < 8; ++i) sums[8 * octet + i] += factor * numbers[i];
        }
      }
      [unroll] for (int i = 0; i < 8 * kOctets; ++i) {
        let output = block * 8 * kOctets + i;
        if (output < Outputs) y[output] = __realCast<T>(sums[i]);
      }
    }
    return y;
  }

  float[8] eight(int octet) {
#ifndef PLAIT_WIDE_LAYERS
    if (sizeof(T) == 2) {
      let w = plait_layer[octet];
      return {f16tof32(w.x), f16tof32(w.x >> 16), f16tof32(w.y), f16tof32(w.y >> 16),
              f16tof32(w.z), f16tof32(w.z >> 16), f16tof32(w.w), f16tof32(w.w >> 16)};
    }
#endif
    let a = asfloat(plait_layer[2 * octet]);
    let b = asfloat(plait_layer[2 * octet + 1]);
    return {a.x, a.y, a.z, a.w, b.x, b.y, b.z, b.w};
  }
}
