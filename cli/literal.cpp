#include "literal.hpp"

#include <algorithm>
#include <charconv>
#include <memory>

#include "error.hpp"

namespace plait::cli {
namespace {

class Parser {
 public:
  explicit Parser(std::string_view source) : rest_(source) {}

  Literal whole() {
    Literal result = value(0);
    skip_space();
    if (!rest_.empty()) stop();
    return result;
  }

 private:
  static constexpr int kMaxDepth = 64;

  [[noreturn]] void stop() const {
    refuse("its header cannot be read at {:?}", rest_.substr(0, 20));
  }

  void skip_space() {
    rest_.remove_prefix(std::min(rest_.find_first_not_of(" \t\r\n"), rest_.size()));
  }

  bool accept(std::string_view token) {
    skip_space();
    if (!rest_.starts_with(token)) return false;
    rest_.remove_prefix(token.size());
    return true;
  }

  Literal value(int depth) {
    skip_space();
    if (rest_.empty() || depth > kMaxDepth) stop();
    const std::string_view start = rest_;
    Literal result{.type = Literal::Type::sequence};
    if (accept("(")) {
      result.items = items(")", depth);
    } else if (accept("[")) {
      result.items = items("]", depth);
    } else if (accept("{")) {
      result = {.type = Literal::Type::dictionary, .items = items("}", depth)};
    } else if (accept("True") || accept("False")) {
      result = {.type = Literal::Type::boolean, .number = start.front() == 'T' ? 1 : 0};
    } else if (start.front() == '\'' || start.front() == '"') {
      result.type = Literal::Type::string;
      skip_string();
    } else {
      result = {.type = Literal::Type::integer, .number = integer()};
    }
    result.source = start.substr(0, start.size() - rest_.size());
    return result;
  }

  std::vector<Literal> items(std::string_view close, int depth) {
    std::vector<Literal> result;
    while (!accept(close)) {
      result.push_back(value(depth + 1));
      if (close == "}") {
        if (!accept(":")) stop();
        result.push_back(value(depth + 1));
      }
      if (!accept(",") && !rest_.starts_with(close)) stop();
    }
    return result;
  }

  void skip_string() {
    std::size_t end = 1;
    while (end < rest_.size() && rest_[end] != rest_.front()) end += rest_[end] == '\\' ? 2 : 1;
    if (end >= rest_.size()) stop();
    rest_.remove_prefix(end + 1);
  }

  std::int64_t integer() {
    std::int64_t number = 0;
    const char* first = std::to_address(rest_.begin());
    const auto [last, error] = std::from_chars(first, first + rest_.size(), number);
    if (error != std::errc{} || number < 0) stop();
    rest_.remove_prefix(last - first);
    accept("L");  // Python 2 wrote long integers so.
    return number;
  }

  std::string_view rest_;
};

}  // namespace

const Literal& Literal::as(Type expected) const {
  if (type != expected) refuse("its header is damaged at {:?}", source.substr(0, 40));
  return *this;
}

Literal parse_literal(std::string_view source) { return Parser(source).whole(); }

}  // namespace plait::cli
