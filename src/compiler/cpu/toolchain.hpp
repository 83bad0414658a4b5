// The system's C++ compiler, as it is used for kernels.
#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

namespace plait::compiler::host {

class Toolchain {
 public:
  /// `arch` is "native" or one of instruction_sets(); otherwise this throws unsupported. The
  /// compiler is PLAIT_CXX, or the first of usual_compilers() that is found; if there is none, this
  /// throws compile_failed.
  explicit Toolchain(const std::string& arch);

  /// Changes whenever build() would give other code. Starts no process.
  std::string identity() const;

  struct Settings {
    bool vectorise = true;
    bool contract = false;  ///< Products may be fused with sums.
  };
  /// A shared object that needs only libc and libm. Throws compile_failed.
  std::vector<std::byte> build(std::string_view source, Settings settings) const;

 private:
  std::string program_;
  std::string arch_;
};

}  // namespace plait::compiler::host
