#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include <plait/api.hpp>
#include <plait/compile_options.hpp>
#include <plait/cpu_call.hpp>
#include <plait/parameter.hpp>

namespace plait {
namespace detail {
struct Internal;
class KernelState;
class LibraryState;
struct ShaderState;
}  // namespace detail
class Function;

/// A kernel that is not written in Slang. A device takes the artifact that it can run.
/// docs/foreign-kernels.md says how each kind receives its arguments.
///
/// SPIR-V and WGSL need no `parameters` or `group_size`. They then come from what the entry point
/// uses, in the order of the bindings, with push constants last:
///
/// - A storage buffer that is an array, wraps one, or is one element, is a buffer of such elements.
///   Any other takes any dense view, as bytes.
/// - Each member of a uniform block or of the push constants is a value.
/// - A texture or a sampler is taken as by a Slang kernel. GLSL's `sampler2D name` gives `name` and
///   `name_sampler`.
/// - A parameter without a name is `arg_N`, by its position.
///
/// With declared parameters a kernel can have no textures, and a struct with PLAIT_FIELDS must have
/// the code's fields at the code's offsets.
struct KernelDesc {
  /// In SPIR-V and WGSL, "main" also stands for the only compute entry point.
  std::string entry;
  std::vector<Parameter> parameters;
  std::array<std::uint32_t, 3> group_size = {256, 1, 1};
  std::size_t shared_bytes = 0;  ///< Dynamic shared memory, on CUDA and HIP.
  bool guards_edge = false;      ///< It is given the grid's extent, and so takes any threads(n).
  /// CUDA C++ source. "rocm" compiles it as HIP. It is compiled as C++20, unless there is `ptx`
  /// too.
  std::string cuda = {};
  std::string ptx = {};
  std::vector<std::uint32_t> spirv = {};
  std::string wgsl = {};
  std::function<void(const CpuCall&)> cpu = {};
  Bounds bounds = Bounds::report;  ///< For SPIR-V.
};

/// A counted handle to code that one device can run.
class PLAIT_API Kernel {
 public:
  std::string_view name() const;
  std::span<const Parameter> parameters() const;
  std::array<std::uint32_t, 3> group_size() const;
  explicit operator bool() const { return state_ != nullptr; }

 private:
  friend struct detail::Internal;
  std::shared_ptr<detail::KernelState> state_;
};

/// A counted handle to an entry point that is not for compute: one part of a pipeline.
class PLAIT_API Shader {
 public:
  std::string_view name() const;
  Stage stage() const;
  std::span<const Parameter> parameters() const;
  explicit operator bool() const { return state_ != nullptr; }

 private:
  friend struct detail::Internal;
  std::shared_ptr<const detail::ShaderState> state_;
};

/// The entry points of one Slang source or bundle, on one device.
class PLAIT_API Library {
 public:
  std::vector<std::string> names() const;  ///< Of the compute kernels.
  std::vector<std::string> names(Stage stage) const;
  /// Cached, and safe to call from any thread. `name` may carry type arguments: "add<half>".
  /// Constants may set the group size. Throws missing_kernel, compile_failed or unsupported. A
  /// constant is an `extern static const` or a `[SpecializationConstant]`, and one in a namespace
  /// is named "space::name". One that is not declared, does not fit, or is needed and left out is
  /// invalid_argument.
  Kernel kernel(std::string_view name, std::vector<Constant> constants = {}) const;
  /// The same for an entry point of any other stage.
  Shader shader(std::string_view name, std::vector<Constant> constants = {}) const;
  /// A plain function of the source, to be applied to arrays. See <plait/function.hpp>.
  Function function(std::string_view name, std::vector<Constant> constants = {}) const;
  explicit operator bool() const { return state_ != nullptr; }

 private:
  friend struct detail::Internal;
  std::shared_ptr<detail::LibraryState> state_;
};

}  // namespace plait
