// What makes CompileOptions valid. Both of these throw invalid_argument.
#pragma once

#include <algorithm>
#include <string>
#include <string_view>

#include <plait/compile_options.hpp>

#include "base/error.hpp"
#include "compiler/strings.hpp"

namespace plait::compiler {

inline void check_options(const CompileOptions& options) {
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
    if (folder.empty() || folder.string().find('\0') != std::string::npos) {
      fail(Errc::invalid_argument, "include_dirs: {:?} is no path", folder.string());
    }
  }
}

/// Include folders are let through, since they cannot change what a bundle computes.
inline void check_options_for_bundle(const CompileOptions& options, const std::string& name) {
  if (options.defines.empty() && !options.fast_math) return;
  fail(Errc::invalid_argument,
       "{} is a bundle, so it is too late for {}; give that to `plait compile`", name,
       options.fast_math ? "fast_math" : "defines");
}

}  // namespace plait::compiler
