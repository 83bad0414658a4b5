// What the core asks of the compiler. Errors are compile_failed, missing_kernel, unsupported,
// invalid_argument (a bad constant or type argument) or io.
#pragma once

#include <filesystem>
#include <functional>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include <plait/hal/batch.hpp>
#include <plait/hal/kernel.hpp>

#include <plait/compile_options.hpp>

namespace plait::shader {
class Form;
struct KnownDispatch;
}  // namespace plait::shader

namespace plait::compiler {

struct FunctionSignature;

struct Variant {
  /// Read-only buffers may overlap written ones, so no load may move past a store.
  bool in_place = false;
  /// For a device that cannot take the report: Bounds::report becomes Bounds::ignore.
  bool silent = false;
};

struct Request {
  std::string name;  ///< An entry point, with its type arguments if it has any.
  std::vector<Constant> constants;
  Variant variant;
  hal::Target target;
};

/// One kernel for one target, before any of that target's own passes.
struct KernelSource {
  hal::Digest key;  ///< Stands for all that the forms depend on.
  /// The form with its reports unwritten, and the checks that such a dispatch needs. For null it
  /// has no checks.
  std::function<shader::Form(const shader::KnownDispatch* known)> lower;
};

/// A Slang source or a bundle. Thread-safe.
class Module {
 public:
  virtual ~Module() = default;
  std::vector<std::string> names() const { return names_in(Stage::compute); }
  virtual std::vector<std::string> names_in(Stage stage) const = 0;
  /// The files that it was read from, the root first. A bundle has none.
  virtual std::vector<std::string> sources() const = 0;
  /// Cached. Every variant of a kernel has the same signature, but for the report.
  virtual std::shared_ptr<const hal::Artifact> compile(const Request& request) const = 0;
  /// For fusion. A bundle has none.
  virtual std::optional<KernelSource> source_of(const Request& /*request*/) const { return {}; }

  // A bundle has no functions, so these two throw unsupported for it.
  virtual FunctionSignature describe_function(std::string_view name) const;
  /// This module with `source` appended, whose kernel `name` is the result's only entry point.
  virtual std::shared_ptr<const Module> with_kernel(const std::string& name,
                                                    const std::string& source) const;
};

/// A .slang file or a bundle. Both of these throw if the source does not compile.
std::shared_ptr<const Module> open_module(const std::filesystem::path& path,
                                          const CompileOptions& options = {});
std::shared_ptr<const Module> module_from_source(std::string_view slang_source,
                                                 const CompileOptions& options = {});

struct CudaCode {
  std::string entry;  ///< The kernel's symbol, mangled if need be.
  std::vector<std::byte> code;
};

/// Compiles a user's CUDA C++ with NVRTC, or for Format::hip with hiprtc. Cached.
CudaCode compile_cuda(const std::string& source, const std::string& entry,
                      const hal::Target& target);

}  // namespace plait::compiler
