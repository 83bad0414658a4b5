// Compiles HIP source with hiprtc, which runs in the helper plait-hiprtc.
//
// All of these throw compile_failed with its log, unsupported for a chip that it does not know, or
// backend_unavailable if it is missing. base/hip_target.hpp says what an arch is.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "compiler/module.hpp"

namespace plait::compiler {

/// Generated source starts with this line if it is to be compiled with fast arithmetic.
inline constexpr std::string_view kHipFastMathLine = "// Fast math.\n";

/// Changes with the hiprtc that would be loaded.
std::string hiprtc_identity();

/// For source that Plait generated. Not cached.
std::vector<std::byte> run_hiprtc(std::string_view source, const std::string& arch);
/// The same, cached.
std::vector<std::byte> compile_generated_hip(std::string_view source, const std::string& arch);

/// For a user's source. Not cached. `entry` is a name expression such as "scale<float>", and
/// missing_kernel is thrown if it names nothing.
CudaCode run_hiprtc_on_foreign(const std::string& source, const std::string& entry,
                               const std::string& arch);

}  // namespace plait::compiler
