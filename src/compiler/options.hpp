// What makes CompileOptions valid. Both of these throw invalid_argument.
#pragma once

#include <algorithm>
#include <string>
#include <string_view>

#include <plait/compile_options.hpp>

#include "base/error.hpp"
#include "compiler/strings.hpp"
#include "os/paths.hpp"

namespace plait::compiler {

inline void check_options(const CompileOptions& options) {
  if (options.bounds > Bounds::unchecked) {
    fail(Errc::invalid_argument, "bounds: {} is no Bounds", static_cast<int>(options.bounds));
  }
  for (const auto& [name, value] : options.defines) {
    if (name.empty() || !std::ranges::all_of(name, is_word) || (name[0] >= '0' && name[0] <= '9')) {
      fail(Errc::invalid_argument, "defines: {:?} is no name for a macro", name);
    }
    if (value.find_first_of(std::string_view("\0\n\r", 3)) != std::string::npos) {
      fail(Errc::invalid_argument, "defines: the text of '{}' must be one line, not {:?}", name,
           value);
    }
  }
  for (const std::filesystem::path& folder : options.include_dirs) {
    if (folder.empty() || to_text(folder).find('\0') != std::string::npos) {
      fail(Errc::invalid_argument, "include_dirs: {:?} is no path", to_text(folder));
    }
  }
}

/// Include folders are let through, since they cannot change what a bundle computes.
inline void check_options_for_bundle(const CompileOptions& options, const std::string& name) {
  const char* given = nullptr;
  if (options.bounds != Bounds::report) given = "bounds";
  if (!options.defines.empty()) given = "defines";
  if (options.fast_math) given = "fast_math";
  if (given == nullptr) return;
  fail(Errc::invalid_argument,
       "{} is a bundle, so it is too late for {}; give that to `plait compile`", name, given);
}

}  // namespace plait::compiler
