#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include <plait/api.hpp>

namespace plait {

/// What an index outside its buffer or array does.
enum class Bounds : std::uint8_t {
  report,     ///< As `ignore`, and the list fails with out_of_bounds.
  ignore,     ///< A read gives zero, and a write is dropped.
  unchecked,  ///< Anything: it may overwrite other data, end the process or lose the device.
};

/// The enumerator of that name. Throws invalid_argument if there is none.
PLAIT_API Bounds parse_bounds(std::string_view name);

/// How a Slang source is compiled. A bundle was compiled already, so loading one with `defines`,
/// `fast_math` or other `bounds` throws invalid_argument.
struct CompileOptions {
  /// Searched in order for `import` and `#include`, after the folder of the file that has them.
  std::vector<std::filesystem::path> include_dirs = {};
  /// Each macro's name and text, for the source and all that it imports or includes.
  std::map<std::string, std::string> defines = {};
  /// Floats may be reassociated, and may be taken never to be NaN or infinite.
  bool fast_math = false;
  Bounds bounds = Bounds::report;
};

}  // namespace plait
