// The small notations that the commands' options share.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include <plait/compile_options.hpp>
#include <plait/parameter.hpp>

#include "commands.hpp"

namespace plait::cli {

/// Starts a value that gives only a size.
inline constexpr std::string_view kZeros = "zeros:";

/// The parts between commas, without surrounding spaces.
std::vector<std::string> split(std::string_view text);

struct Assignment {
  std::string name, value;
};
Assignment parse_assignment(std::string_view text);

/// "2,3": whole numbers that are not negative.
std::vector<std::int64_t> parse_counts(std::string_view text);

/// Each is NAME=VALUE.
std::vector<Constant> parse_constants(const std::vector<std::string>& assignments);

CompileOptions parse_source_options(const SourceOptions& given);

}  // namespace plait::cli
