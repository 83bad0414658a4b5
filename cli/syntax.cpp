#include "syntax.hpp"

#include <algorithm>
#include <cstring>
#include <utility>

#include "array.hpp"
#include "error.hpp"

namespace plait::cli {
namespace {

template <class T>
T parse_as(std::string_view text) {
  T value;
  std::memcpy(&value, parse_element(text, dtype_of<T>()).data(), sizeof value);
  return value;
}

decltype(Constant::value) parse_constant(std::string_view text) {
  if (text == "true" || text == "false") return text == "true";
  const bool whole = text.find_first_not_of("+-0123456789") == std::string_view::npos;
  const bool hexadecimal = text.starts_with("0x");
  if (!whole && !hexadecimal) return parse_as<double>(text);
  if (text.starts_with('-')) {
    if (parse_as<double>(text) < -0x1p63) return parse_as<double>(text);
    const auto value = parse_as<std::int64_t>(text);
    if (std::in_range<std::int32_t>(value)) return static_cast<std::int32_t>(value);
    return value;
  }
  // A whole number past 64 bits can only be meant for a float.
  if (!hexadecimal && parse_as<double>(text) > 0x1p64) return parse_as<double>(text);
  const auto value = parse_as<std::uint64_t>(text);
  if (std::in_range<std::uint32_t>(value)) return static_cast<std::uint32_t>(value);
  return value;
}

}  // namespace

std::vector<std::string> split(std::string_view text) {
  std::vector<std::string> parts;
  for (std::size_t start = 0; start <= text.size();) {
    const std::size_t comma = std::min(text.find(',', start), text.size());
    std::string& part = parts.emplace_back(text.substr(start, comma - start));
    part.erase(part.find_last_not_of(' ') + 1).erase(0, part.find_first_not_of(' '));
    start = comma + 1;
  }
  return parts;
}

Assignment parse_assignment(std::string_view text) {
  const std::size_t sign = text.find('=');
  if (sign == std::string_view::npos || sign == 0 || sign + 1 == text.size()) {
    refuse("'{}' should be NAME=VALUE", text);
  }
  return {std::string(text.substr(0, sign)), std::string(text.substr(sign + 1))};
}

std::vector<std::int64_t> parse_counts(std::string_view text) {
  std::vector<std::int64_t> counts;
  for (const std::string& part : split(text)) {
    counts.push_back(parse_as<std::int64_t>(part));
    if (counts.back() < 0) refuse("{} is negative", part);
  }
  return counts;
}

std::vector<Constant> parse_constants(const std::vector<std::string>& assignments) {
  std::vector<Constant> constants;
  for (const std::string& text : assignments) {
    const Assignment assignment = parse_assignment(text);
    constants.push_back({assignment.name, about(text, parse_constant, assignment.value)});
  }
  return constants;
}

CompileOptions parse_source_options(const SourceOptions& given) {
  CompileOptions options = {.include_dirs = {given.include_dirs.begin(), given.include_dirs.end()},
                            .fast_math = given.fast_math,
                            .bounds = parse_bounds(given.bounds)};
  for (const std::string& text : given.defines) {
    const std::size_t sign = text.find('=');
    const std::string name = text.substr(0, sign);
    if (!options.defines.emplace(name, sign == std::string::npos ? "1" : text.substr(sign + 1))
             .second) {
      refuse("--define {} is given twice", name);
    }
  }
  return options;
}

}  // namespace plait::cli
