// From Slang's SPIR-V to the form that printers take. In that form:
//
// - Functions other than the entry point take and give scalars, and have no effect. They mention
//   no variable but their own and constant tables.
// - Arithmetic is on scalars. Vectors remain only as the results and operands of loads, stores,
//   ballots and image operations, next to OpCompositeExtract and OpCompositeConstruct.
// - A variable is a Function or Workgroup one that holds a scalar, an address, an opaque value or
//   an array of those, which a single index of OpAccessChain selects from. In Workgroup memory the
//   elements may be vectors, and a second index selects a lane. A Private variable is a constant
//   table: an array whose operand is an OpConstantComposite. Only ray tracing keeps others.
// - Device memory is reached by OpLoad, OpStore, atomics and cooperative loads and stores on
//   addresses, and holds no bool. Addresses come from Intrinsic::buffer and Intrinsic::step; and in
//   kernels that use pointers, from OpSelect, variables, memory and OpConvertUToPtr. OpIEqual and
//   OpINotEqual never see one: OpConvertPtrToU, to a u32 or a u64, comes between.
// - No operation is undefined for any operand: shift counts are masked, divisors are safe, and
//   floats are in range when they become integers. As in SPIR-V the opcode says whether integers
//   are signed, and the types of the operands may differ from that and from each other.
//
// The scalar operations that are left:
//
//   integers  OpIAdd, OpISub, OpIMul, OpSNegate, OpUDiv, OpSDiv, OpUMod, the three shifts, OpNot,
//             OpBitwiseAnd, Or and Xor, the ten comparisons, SAbs, SMin, SMax, UMin and UMax
//   32 bits   OpBitCount, OpBitReverse, FindILsb and FindUMsb
//   bools     OpLogicalAnd, Or, Not, Equal and NotEqual, and OpSelect of anything
//   floats    OpFAdd, OpFSub, OpFMul, OpFDiv, OpFNegate, OpFOrdEqual, OpFUnordNotEqual, the four
//             ordered inequalities, OpIsNan, OpIsInf, FAbs, NMin, NMax and Fma
//   f32, f64  OpFRem, RoundEven, Trunc, Floor, Ceil, Sqrt, InverseSqrt, Pow, Exp, Exp2, Log, Log2,
//             Sin, Cos, Tan, Asin, Acos, Atan, Atan2, Sinh, Cosh, Tanh, Asinh, Acosh and Atanh
//   casts     OpUConvert, OpSConvert, OpFConvert, OpConvertSToF, UToF, FToS and FToU, and
//             OpBitcast between scalars of one width. Only f32 and f64 become or come from
//             integers, and 16-bit floats only become or come from f32. A bfloat16 is only moved
//             and cast to its bits, and a float of 8 bits is a byte.
//
// Atomics, barriers, derivatives, subgroup, image, ray and cooperative operations stay as SPIR-V
// has them, on scalars where it allows that. A printer throws unsupported for what it lacks.
//
// Products that may be fused with a sum already are, as Fma. So unless Form::fast_math is set, a
// target must neither contract nor reassociate.
#pragma once

#include <set>
#include <span>

#include <plait/compile_options.hpp>

#include "shader/form.hpp"
#include "shader/interface.hpp"
#include "shader/known_dispatch.hpp"

namespace plait::shader {

/// What a target does by itself.
struct Profile {
  std::set<std::string> natives = {};  ///< Functions whose calls become Intrinsic::native.
  bool has_fma = true;
  /// Its conversions from floats to 32- and 64-bit integers saturate, and give zero for NaN. They
  /// are then left without a guard.
  bool saturates = false;
  bool forwards_reports = false;  ///< It heeds Report::forward.
  bool takes_reports = false;     ///< It prints Intrinsic::report, and runs write_reports itself.
  bool has_wide_integers = true;  ///< Checks may compute in 64 bits.
  /// One test of indices serves many groups, so it may be long. The target defines the three
  /// natives below.
  bool tests_groups_at_once = false;
};

/// bool: true only if its operand is, which depends on the arguments and on the next two alone.
inline constexpr const char* kDispatchFits = "dispatch_fits";
/// u32 axis: the first and the last of a range of groups that includes the running one.
inline constexpr const char* kFirstGroup = "first_group";
inline constexpr const char* kLastGroup = "last_group";

struct Options {
  bool fast_math = false;
  bool precise = false;  ///< Nothing is contracted.
  Bounds bounds = Bounds::unchecked;
  /// Leaves each Intrinsic::report as it is, for a caller that runs write_reports itself.
  bool keeps_reports = false;
  KnownDispatch known = {};
  /// The kernel is dispatched as it is, so it may leave checks to a hal::Signature::precondition.
  bool allows_precondition = false;
};

/// Sets the form's signature too. Throws unsupported, naming what Plait cannot run, or
/// compile_failed for SPIR-V that makes no sense.
Form lower(std::span<const Word> spirv, const Interface& interface, const Profile& profile,
           const Options& options);
/// The same for code that has been read already.
Form lower(Form form, const Interface& interface, const Profile& profile, const Options& options);

}  // namespace plait::shader
