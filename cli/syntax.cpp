#include "syntax.hpp"

#include <algorithm>
#include <cstring>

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
  if (!whole && !text.starts_with("0x")) return parse_as<float>(text);
  if (whole && text.size() > 9) {
    // A whole number past 32 bits can only be meant for a float.
    const auto value = parse_as<double>(text);
    if (value < INT32_MIN || value > UINT32_MAX) return parse_as<float>(text);
  }
  if (text.starts_with('-')) return parse_as<std::int32_t>(text);
  return parse_as<std::uint32_t>(text);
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

}  // namespace plait::cli
