// Compiling ahead of time. Device::load takes the result, and then needs no compiler.
#pragma once

#include <cstddef>
#include <filesystem>
#include <string>
#include <vector>

#include <plait/api.hpp>
#include <plait/compile_options.hpp>
#include <plait/parameter.hpp>

namespace plait {

/// The arguments of one call to Library::kernel or Library::shader. A request finds it if it has
/// the same type arguments and constants, the latter in any order. Equal numbers match whatever
/// their types. Failing an exact match, a float also matches a 64-bit number that rounds to it. Any
/// other request is missing_kernel.
struct Specialisation {
  std::string name;
  std::vector<Constant> constants = {};
};

struct BundleOptions {
  /// "cpu", "ptx", "spirv" and "wgsl", an instruction set such as "x86-64-v3", or a GPU's
  /// architecture such as "compute_80", "sm_90" or "gfx942". Every kernel must compile for each of
  /// them, and so must every other stage that `kernels` names. Empty means the first four, as far
  /// as each kernel and this machine's compilers allow. A shader that `kernels` does not name is
  /// left out of any target that lacks its stage.
  std::vector<std::string> targets = {};
  /// Empty means every entry point that needs no type argument and no constant.
  std::vector<Specialisation> kernels = {};
  CompileOptions compile = {};
};

struct BundledEntryPoint {
  Specialisation specialisation;
  Stage stage = Stage::compute;
  std::vector<std::string> targets;  ///< Those that it has code for.
};

struct Bundle {
  std::vector<std::byte> bytes;
  std::vector<std::filesystem::path> sources;  ///< The file, and all that it imports or includes.
  std::vector<std::string> omissions;          ///< What the defaults left out, and why.
  std::vector<BundledEntryPoint> entry_points = {};
};

/// Needs no device. Throws what Library::kernel would, and invalid_argument for an unknown target.
PLAIT_API Bundle compile_bundle(const std::filesystem::path& source,
                                const BundleOptions& options = {});

}  // namespace plait
