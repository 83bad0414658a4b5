// What every operation shares: recording all or nothing, choosing a variant, and finding kernels.
#pragma once

#include <initializer_list>
#include <span>
#include <string_view>

#include <plait/capabilities.hpp>
#include <plait/commands.hpp>
#include <plait/device.hpp>
#include <plait/hal/device.hpp>

#include "core/common/attached_objects.hpp"
#include "core/fuse/built_in.hpp"
#include "embedded/ops_bundles.hpp"

namespace plait::ops {

class Call;
using Views = std::span<const AnyBuffer>;

/// One way to run a Problem, which is plain data that has been checked.
template <class Problem>
struct Variant {
  const char* name = "portable";
  void (*record)(Call& call, const Problem& problem, Views views) = nullptr;
  /// Returns why the variant cannot run this problem, or null if it can. A variant without this
  /// function runs every problem.
  const char* (*objection)(Call& call, const Problem& problem) = nullptr;
  Capabilities needs = {};
  std::string_view backend = {};  ///< If set, the variant is considered only on this back end.
};

/// The variants that replace a portable kernel on the CPU, fastest first. src/ops/cpu specialises
/// it.
template <class Problem>
std::span<const Variant<Problem>> cpu_variants();

/// A parameter that takes any view, as PlaitRaw does in compiler/slang/raw.slang.
inline Parameter any_view(std::string name, Access access) {
  return {.name = std::move(name), .access = access, .any_view = true};
}
/// The first element of such a parameter, in a C++ kernel.
std::byte* first_element(const CpuCall& call, std::size_t parameter);

/// Whether a kernel's output may be the very same view as an input.
enum class InPlace : bool { no, yes };

struct MapSummary;

/// What fusion may know of a kernel, from the arguments of a dispatch. Each may be null.
struct Fusing {
  detail::Cover cover = nullptr;                                ///< Of a Slang kernel.
  detail::Slice slice = nullptr;                                ///< Of a C++ kernel.
  MapSummary (*summarise)(const CpuCall& arguments) = nullptr;  ///< Of an element-wise kernel.
  /// Whether it is compiled again for its values. A list in which those change is never fused.
  bool specialises = true;
};

/// A file that CMake's plait_add_ops_kernels was given. A page has the bundles inside itself. They
/// are looked up while compiling, so it links only those of the operations that it calls.
struct KernelFile {
  consteval KernelFile(const char* stem) : name(stem), bundle(embedded::find_ops_bundle(stem)) {}

  std::string_view name;
  embedded::OpsBundle bundle;  ///< Null if it is a file on disk.
};

/// One call of an operation.
class Call {
 public:
  /// Runs body(call). If that throws, the list is as it was, and the error names the operation.
  template <class Body>
  static void run(Commands& list, const char* name, const Body& body) {
    Call call(list, name);
    try {
      body(call);
    } catch (...) {
      call.undo();
    }
  }

  Commands& list() const { return list_; }
  const char* name() const { return name_; }
  const hal::Traits& traits() const;
  bool supports(Feature feature) const { return traits().features.has(feature); }
  Capabilities capabilities() const { return traits().info.capabilities.enabled; }
  /// For objects that are to last as long as the device.
  detail::AttachedObjects& attachments() const;

  /// Checks a view that the user passed as `name`: its handle, device and list, and for an output
  /// that it can be written. Dispatches check this too, but an empty problem makes none.
  void check(const AnyBuffer& view, const char* name, Access access = Access::read) const;
  static bool overlap(const AnyBuffer& a, const AnyBuffer& b);
  /// Throws if they share a byte, unless `in_place` and they are the very same view.
  static void check_apart(const AnyBuffer& input, const char* name, const AnyBuffer& out,
                          bool in_place = false);

  /// Throws unsupported for an axis that the portable kernels cannot index on this device.
  void check_length(std::int64_t length) const;

  /// An entry point of a file. `number` is one of its NUMBERS in CMake, or opaque if it has none.
  /// `constants` must be the same for the same `entry`.
  const Kernel& kernel(KernelFile file, DType number, std::string_view entry,
                       std::vector<Constant> constants = {}, InPlace in_place = InPlace::no,
                       Fusing fusing = {}) const;
  /// A C++ kernel, made once for each `name`. Its parameters may be any_view.
  const Kernel& kernel(std::string_view name, KernelDesc (*describe)(), InPlace in_place,
                       Fusing fusing = {}) const;

  /// Records the first variant that the device has and that takes the problem. The last must take
  /// all problems.
  template <class Problem>
  void choose(std::initializer_list<std::span<const Variant<Problem>>> groups,
              const Problem& problem, Views views) {
    for (const std::span<const Variant<Problem>> group : groups) {
      for (const Variant<Problem>& variant : group) {
        if (!offers(variant.name, variant.backend, variant.needs)) continue;
        const char* why =
            variant.objection != nullptr ? variant.objection(*this, problem) : nullptr;
        note(variant.name, why);
        if (why == nullptr) return variant.record(*this, problem, views);
      }
    }
  }
  /// As above, choosing among the CPU's variants and one portable variant.
  template <class Problem>
  void choose(void (*portable)(Call&, const Problem&, Views), const Problem& problem, Views views) {
    const Variant<Problem> last = {.record = portable};
    choose<Problem>({cpu_variants<Problem>(), {&last, 1}}, problem, views);
  }

 private:
  Call(Commands& list, const char* name);
  [[noreturn]] void undo() const;
  bool offers(const char* variant, std::string_view backend, Capabilities needs) const;
  void note(const char* variant, const char* objection) const;

  Commands& list_;
  const char* name_;
  std::size_t first_;
};

}  // namespace plait::ops
