#pragma once

#include <filesystem>
#include <map>
#include <string>
#include <vector>

namespace plait {

/// How a Slang source is compiled. A bundle was compiled already, so loading one with `defines` or
/// `fast_math` throws invalid_argument.
struct CompileOptions {
  /// Searched in order for `import` and `#include`, after the folder of the file that has them.
  std::vector<std::filesystem::path> include_dirs = {};
  /// Each macro's name and text, for the source and all that it imports or includes.
  std::map<std::string, std::string> defines = {};
  /// Floats may be reassociated, and may be taken never to be NaN or infinite.
  bool fast_math = false;
};

}  // namespace plait
