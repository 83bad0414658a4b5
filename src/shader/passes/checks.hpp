// The parts of check_indices. A check starts as an Intrinsic::inside. Those that are proved go, and
// those that an earlier test covers stop applying. The rest become comparisons.
#pragma once

#include "shader/checked.hpp"
#include "shader/passes/passes.hpp"

namespace plait::shader {

/// The operands of an Intrinsic::inside.
struct IndexCheck {
  enum Operand : std::uint8_t { kIndex, kLimit, kApplies, kKind, kSubject, kDetail, kShown };

  Id index = 0;  ///< Of 32 or 64 bits. Its type says whether it is signed.
  Id limit = 0;  ///< Likewise, and never negative.
  Site::Kind kind = Site::Kind::element;
  Word subject = 0;  ///< The parameter, or for Site::Kind::named an index into Form::strings.
  Id detail = 0;     ///< A u32, as the kind says. Zero stands for the constant.
  Id shown = 0;      ///< The index that a report names, if that is another.
  Id applies = 0;    ///< A bool, if the check only sometimes counts.
};
/// A bool: whether the index is inside, or the check does not apply.
Id build_check(Builder& builder, IndexCheck check);

/// The comparison that a check comes to, which reports nothing.
Id is_below_limit(Builder& builder, Id index, Id limit);

/// Appends `access`, which is in no tree, so that it only runs if `condition` holds. Returns its
/// result, which is otherwise zero.
Id build_guarded(Builder& builder, Id access, Id condition);

/// A device may be able to load and convert narrow integers, and do nothing else with them. So a
/// check holds them in 32 bits. The last two leave any other value as it is.
inline bool is_narrow_integer(const Type& type) { return type.is_integer() && type.bits < 32; }
Id widened(Builder& builder, Id value);
Id narrowed(Builder& builder, Id value, const Type* type);

/// The memory that a cooperative operation touches through one of its operands.
struct Stretch {
  std::size_t operand = 0;
  Id first = 0, last = 0;  ///< Bytes past the pointer, each an i64.
};
/// Empty for any other instruction.
std::vector<Stretch> cooperative_stretches(Builder& builder, const Instruction& access);

/// Gives each access to device memory its checks, and an Intrinsic::only_if for its address.
void check_buffer_indices(Form& form, const Profile& profile, const std::set<Word>& trusted);

/// Gives TraceRay and CallShader checks against the TableSizes.
void check_table_indices(Form& form);

/// Removes the checks that cannot fail, and tests others once for a dispatch or for a loop.
void hoist_checks(Form& form, const Profile& profile, const Options& options);

/// Outside loops, tests the indices of neighbouring accesses together.
void join_checks(Form& form);

/// Makes the entry point report what the checks in other functions find. Those have no effects, so
/// each gets a twin that returns its first violation.
void report_from_functions(Form& form, const Profile& profile);

}  // namespace plait::shader
