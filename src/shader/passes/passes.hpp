// The passes that serve several targets, one to a file. lower.cpp runs the first group in this
// order, and a target picks from the second.
#pragma once

#include <functional>

#include <plait/compile_options.hpp>

#include "shader/builder.hpp"
#include "shader/lower.hpp"

namespace plait::shader {

/// Mends Slang's `exp2` of a double.
void compute_exp2_in_doubles(Form& form);

/// Leaves only calls of large functions of scalars. Calls of `natives` become Intrinsic::native.
void inline_calls(Form& form, const std::set<std::string>& natives);

/// Makes loops of the copies of large arrays, and reads parts of them where they lie.
void keep_large_values_in_memory(Form& form);

/// Adds the checks of arrays and vectors outside device memory. check_indices finishes them.
void check_array_indices(Form& form);

/// Sets the signature's parameters. Slang's descriptors and uniform blocks become arguments, and
/// pointers into device memory become addresses.
void bind_arguments(Form& form, const Interface& interface);

/// Sets the signature's inputs and outputs. Variables for those and for system values become
/// intrinsics at the start and the end of the entry point.
void bind_varyings(Form& form, const Interface& interface);

/// Takes composite values and variables apart.
void scalarize(Form& form);

/// Folds constants, passes stored values on to loads, and removes repeated and dead code.
void simplify(Form& form);

/// Turns variables that hold a buffer or an object into selections among parameters, and
/// OpArrayLength into the count of the buffer that is selected.
void resolve_chosen_resources(Form& form);

/// Turns the image operations on a Buffer<T> into accesses to device memory, and a texture that
/// includes its sampler into the two parameters that it is.
void lower_typed_resources(Form& form);

/// Adds the checks of device memory, makes all checks cheap, and turns those that are left into
/// guards. With Bounds::report, an Intrinsic::report marks where one fails.
void check_indices(Form& form, const Profile& profile, const Options& options);

/// Reduces scalar operations to those that lower.hpp lists, each defined for all operands.
void define_arithmetic(Form& form, const Profile& profile);
/// Builds one scalar operation as that pass would leave it.
Id emit_defined(Builder& builder, Instruction operation, const Profile& profile);

/// Gives floats of 8 bits the type of a byte, unless a cooperative matrix holds them.
void move_small_floats_as_bytes(Form& form);

/// Fuses a product into the sums that are its only uses.
void contract(Form& form);

/// Sets the signature's `features` and `whole_groups` from the code that is left.
void find_requirements(Form& form);

// For targets.

/// Makes a kernel heed its hal::GridHeader. Afterwards WorkgroupId and LocalInvocationId are the
/// hardware's own, and GlobalInvocationId, LocalInvocationIndex and NumWorkgroups are gone.
struct GridRules {
  bool splits = true;  ///< `first_group` may be other than zero.
  bool indirect =
      true;            ///< The kernel reads indirect counts, and whole groups may be past the grid.
  bool flat = false;   ///< The group is launched with all of its threads along x.
  bool exact = false;  ///< No group is launched wholly past the header's `threads`.
  /// If set, `first_group` and the indirect counts are only read where the bool that it builds
  /// holds, and then after the code of `before_header`.
  std::function<Id(Builder&)> needs_header = {};
  Builder::Body before_header = {};
};
void guard_grid(Form& form, const GridRules& rules);

/// Afterwards an exit leaves only the innermost block or choice around it, as `break` does. A loop
/// is the only node of its block, and so is a choice that an exit leaves.
void limit_exits_to_one_level(Form& form);

/// Computes 8- and 16-bit integers in 32 bits. Afterwards a narrow value is only the result of a
/// load or an argument that OpUConvert widens, or the result of an OpUConvert that is stored, in
/// device memory; or OpBitcast makes it of a 16-bit float, or such a float of it, in the same way.
void widen_narrow_integers(Form& form);

/// For Vulkan and WebGPU. Calls the functions of library/functions.hpp in place of pack_half, and
/// of the operations on floats that drivers lack, get wrong or leave undefined. With
/// Form::fast_math, those on f32 stay.
void define_functions(Form& form);

/// For Vulkan and WebGPU. Keeps a driver from cancelling a rounding against a later widening.
/// `stores_widen` says that halves go by way of floats into device memory.
void keep_roundings(Form& form, bool stores_widen);
/// Starts the function with a u32 that is zero, which only the argument block knows.
Id add_unknown_zero(Form& form, Function& function);
/// The same float, by a way that a driver cannot see through.
Id hide_from_driver(Builder& builder, Id value, Id unknown_zero);

}  // namespace plait::shader
