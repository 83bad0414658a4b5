#include "compiler/cpu/strides.hpp"

#include <algorithm>
#include <charconv>

#include "base/error.hpp"
#include "compiler/cpu/scan.hpp"

namespace plait::compiler::host {
namespace {

constexpr std::int64_t kLongestStep = 64;  // Times the longest row, it is within kPlaitMargin.

// Zero for an operator that is not followed, and -1 for anything else.
int precedence(std::string_view piece) {
  if (piece.find_first_not_of("+-*/%<>=!&|^?:") != std::string_view::npos) return -1;
  if (piece == "*" || piece == "/" || piece == "%") return 3;
  if (piece == "+" || piece == "-") return 2;
  return piece == "<<" ? 1 : 0;
}

// If `code` converts to 32-bit integers or makes a vector of them, its first argument.
std::string_view first_component(std::string_view code) {
  for (const std::string_view cast : {"(int)", "(uint)"}) {
    if (code.starts_with(cast)) return code.substr(cast.size());
  }
  const std::size_t open = code.find_first_of("({");
  if (open == std::string_view::npos || closing(code, open) + 1 != code.size()) return {};
  std::string_view type = trim(code.substr(0, open));
  if (type.starts_with("make_")) type.remove_prefix(5);
  if (!Variable{"", std::string(type)}.is_word()) return {};
  const auto arguments = split(code.substr(open + 1, code.size() - open - 2), ",");
  return arguments.empty() ? std::string_view() : arguments[0];
}

}  // namespace

std::int64_t literal(std::string_view code) {
  code = bare(code);
  if (const auto inner = first_component(code); !inner.empty()) return literal(inner);
  if (code.ends_with('U')) code.remove_suffix(1);
  std::int32_t value = -1;
  const auto [end, error] = std::from_chars(code.begin(), code.end(), value);
  return end == code.end() && error == std::errc() && value >= 0 ? value : -1;
}

std::vector<Index> indices(std::string_view code) {
  std::vector<Index> found;
  for (auto at = code.find('['); at != std::string_view::npos; at = code.find('[', at + 1)) {
    found.push_back({code.substr(at + 1, closing(code, at) - at - 1), false});
  }
  for (const Word& word : words(code)) {
    if (word.name == "plait_element" || word.name == "plait_input") {
      found.push_back({call_at(code, word).argument(1), true});
    } else if (word.name == "plait_axis") {
      found.push_back({call_at(code, word).argument(0), true});
    }
  }
  std::sort(found.begin(), found.end(),
            [](const Index& a, const Index& b) { return a.code.data() < b.code.data(); });
  return found;
}

Strides::Strides(const Program& program, bool fused) : fused_(fused) {
  known_["threadIdx"] = {.step = 1, .origin = "", .plain = true};
  std::vector<const Variable*> in_order;
  for (const auto& [name, variable] : program.variables) {
    if (variable.varying) in_order.push_back(&variable);
  }
  std::stable_sort(in_order.begin(), in_order.end(),
                   [](const Variable* a, const Variable* b) { return a->order < b->order; });
  for (const Variable* variable : in_order) {
    const std::string& code = variable->definition;
    Stride stride = {.origin = "", .scattered = true};
    // An origin repeats parts of the expression, which therefore must not act.
    if (!code.empty() && !variable->stored &&
        effect_of(code, program, [](std::string_view) { return false; }) != Effect::action) {
      stride = variable->is_word() ? of(code) : unknown(code);
    }
    known_[variable->name] = std::move(stride);
  }
}

const Stride* Strides::of(const Variable& variable) const {
  const auto found = known_.find(variable.name);
  return found != known_.end() && found->second.step != 0 ? &found->second : nullptr;
}

Stride Strides::unknown(std::string_view code) const {
  Stride stride = {.origin = text("({})", code)};
  for (const Word& word : words(code)) {
    const auto found = known_.find(word.name);
    if (found == known_.end()) {
      stride.scattered |= names_the_lane(word.name);
    } else {
      const std::string_view member = code.substr(word.end(), 2);
      const bool across = member == ".y" || member == ".z";
      stride.scattered |= found->second.scattered || (found->second.step != 0 && !across);
    }
  }
  return stride;
}

Stride Strides::of_operand(std::string_view code) const {
  if (const auto found = known_.find(code); found != known_.end() && found->second.step != 0) {
    Stride stride = found->second;
    stride.origin = text("{}_origin", code);
    return stride;
  }
  std::string_view inner = first_component(code);
  if (inner.empty() && code.ends_with(".x")) {
    inner = code.substr(0, code.size() - 2);
  }
  Stride stride = inner.empty() ? Stride() : of(inner);
  if (stride.step == 0) return unknown(code);
  stride.origin =
      std::string(code).replace(inner.data() - code.data(), inner.size(), stride.origin);
  return stride;
}

Stride Strides::of(std::string_view code) const {
  code = bare(code);
  // The operator that is applied last.
  std::string_view last;
  bool after_operand = false;
  for (const std::string_view piece : split(code, " ")) {
    const int level = precedence(piece);
    if (level == 0 || (level > 0 && !after_operand)) return unknown(code);
    if (level > 0 && (last.empty() || level <= precedence(last))) last = piece;
    after_operand = level < 0;
  }
  if (last.empty()) return of_operand(code);

  const std::string_view left_code = code.substr(0, last.data() - code.data());
  const std::string_view right_code = code.substr(left_code.size() + last.size());
  const Stride left = of(left_code);
  const Stride right = of(right_code);
  const std::int64_t factor = literal(right_code);
  std::int64_t step = 0;
  if (last == "+") step = left.step + right.step;
  if (last == "-") step = left.step - right.step;
  if (last == "<<" && factor >= 0 && factor < 31) step = left.step * (std::int64_t{1} << factor);
  if (last == "*" && factor >= 0) step = left.step * factor;
  if (last == "*" && literal(left_code) >= 0) step = right.step * literal(left_code);
  if (step == 0 || step > kLongestStep || step < -kLongestStep) return unknown(code);
  return {step, text("({} {} {})", left.origin, last, right.origin),
          left.scattered || right.scattered, fused_ && trim(right_code) == "threadIdx"};
}

}  // namespace plait::compiler::host
