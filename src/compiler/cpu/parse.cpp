// Slang writes only `for(;;)`, `if`, `switch` and simple statements, and braces every body. All its
// jumps become exits from labelled blocks here.
#include <algorithm>

#include "base/error.hpp"
#include "compiler/cpu/scan.hpp"
#include "compiler/cpu/tree.hpp"
#include "compiler/strings.hpp"

namespace plait::compiler::host {
namespace {

using Kind = Node::Kind;

[[noreturn]] void reject(std::string_view code) {
  fail(Errc::compile_failed, "the CPU target cannot read this in Slang's output: {}",
       trim(code).substr(0, 120));
}

bool is_safe_divisor(std::string_view code) {
  if (code.starts_with("int(")) code.remove_prefix(4);
  return !code.empty() && code[0] >= '1' && code[0] <= '9';
}

// Puts the source on one line, without comments and directives, and with the prelude's safe
// division and narrow integers. String literals move to `strings`, so that no later scan has to
// know about them.
std::string clean(std::string_view source, std::string& strings) {
  std::string code;
  const auto after = [&](std::string_view mark, std::size_t from) {
    const std::size_t at = source.find(mark, from);
    return at == kNone ? source.size() : at + mark.size();
  };
  for (std::size_t at = 0; at < source.size();) {
    const std::string_view rest = source.substr(at);
    if (rest.starts_with("extern \"C\"")) {
      at = after("C\"", at);
    } else if (rest[0] == '"') {
      std::size_t end = 1;
      while (end < rest.size() && rest[end] != '"') end += rest[end] == '\\' ? 2 : 1;
      strings += text("const char plait_string{}[] = {};\n", at, rest.substr(0, end + 1));
      code += text("plait_string{}", at);
      at += end + 1;
    } else if (rest[0] == '#' || rest.starts_with("//")) {
      at = after("\n", at);
    } else if (rest.starts_with("/*")) {
      at = after("*/", at);
    } else if ((rest.starts_with(" / ") || rest.starts_with(" % ")) &&
               !is_safe_divisor(rest.substr(3))) {
      code += text(" {0} plait_divide {0} ", rest[1]);
      at += 3;
    } else {
      const bool space = rest[0] == ' ' || rest[0] == '\n' || rest[0] == '\r' || rest[0] == '\t';
      if (!space || !code.ends_with(' ')) code += space ? ' ' : rest[0];
      ++at;
    }
  }
  return replace_words(code, [](std::string_view word) {
    const bool is_unsigned = word.starts_with('u');
    word.remove_prefix(is_unsigned ? 1 : 0);
    if (word != "char" && word != "short") return std::string();
    return text("{}int{}_t", is_unsigned ? "u" : "", word == "char" ? 8 : 16);
  });
}

struct Declaration {
  std::string type;  ///< Empty if the text declares nothing.
  std::string name;
};

Declaration declaration(std::string_view code) {
  code = trim(code);
  const std::size_t space = code.rfind(' ');
  if (space == kNone || !is_word(code[0]) || !is_name(code.substr(space + 1))) return {};
  std::string type(code.substr(0, space));
  for (const char* word : {"__device__ ", "__host__ ", "__shared__ ", "__global__ "}) {
    type = replace_all(type, word, "");
  }
  return {std::string(trim(type)), std::string(code.substr(space + 1))};
}

class BodyParser {
 public:
  explicit BodyParser(Function& function) : function_(function) {}

  struct Targets {
    int on_break = -1;
    int on_continue = -1;
  };

  Nodes parse(std::string_view code, Targets targets) {
    Nodes nodes;
    while (!(code = trim(code)).empty()) {
      if (code.starts_with('{')) {
        for (Node& node : parse(take_bracket(code), targets)) nodes.push_back(std::move(node));
      } else if (take(code, "if")) {
        Node node = {.kind = Kind::branch,
                     .right = without_detours(std::string(take_bracket(code)))};
        node.body = parse(take_bracket(code), targets);
        if (take(code, "else")) node.other = parse(take_bracket(code), targets);
        nodes.push_back(std::move(node));
      } else if (take(code, "for")) {
        if (take_bracket(code) != ";;") reject(code);
        nodes.push_back(parse_loop(take_bracket(code)));
      } else if (take(code, "switch")) {
        const std::string_view selector = take_bracket(code);
        nodes.push_back(parse_switch(selector, take_bracket(code), targets));
      } else {
        const std::size_t end = find_outside(code, ";");
        if (end == kNone) reject(code);
        parse_simple(code.substr(0, end), targets, nodes);
        code.remove_prefix(end + 1);
      }
    }
    return nodes;
  }

 private:
  static bool take(std::string_view& code, std::string_view keyword) {
    code = trim(code);
    if (!code.starts_with(keyword)) return false;
    if (code.size() > keyword.size() && is_word(code[keyword.size()])) return false;
    code = trim(code.substr(keyword.size()));
    return true;
  }

  static std::string_view take_bracket(std::string_view& code) {
    code = trim(code);
    if (!code.starts_with('(') && !code.starts_with('{')) reject(code);
    const std::string_view inside = code.substr(1, closing(code, 0) - 1);
    code.remove_prefix(inside.size() + 2);
    return inside;
  }

  static Node wrap(Kind kind, int label, Node inner) {
    Node node = {.kind = kind, .label = label};
    node.body.push_back(std::move(inner));
    return node;
  }

  Node parse_loop(std::string_view code) {
    const Targets targets = {++labels_, ++labels_};
    Node turn = {.kind = Kind::block, .label = targets.on_continue, .body = parse(code, targets)};
    const bool continues = any_node(turn, [&](const Node& node) {
      return node.kind == Kind::exit && node.label == targets.on_continue;
    });
    return wrap(Kind::block, targets.on_break,
                continues ? wrap(Kind::loop, 0, std::move(turn))
                          : Node{.kind = Kind::loop, .body = std::move(turn.body)});
  }

  // The tests come first, inside one block for each case; a case's code follows its block.
  Node parse_switch(std::string_view selector, std::string_view code, Targets targets) {
    targets.on_break = ++labels_;
    const std::string value = without_detours(std::string(selector));
    Nodes tests;
    int otherwise = targets.on_break;
    std::vector<std::pair<int, Nodes>> cases;
    while (!trim(code).empty()) {
      const int label = ++labels_;
      for (code = trim(code); !code.starts_with('{'); code = trim(code)) {
        const bool is_default = take(code, "default");
        if (!is_default && !take(code, "case")) reject(code);
        const std::size_t colon = find_outside(code, ":");
        if (colon == kNone) reject(code);
        if (is_default) {
          otherwise = label;
        } else {
          tests.push_back(wrap(Kind::branch, 0, {.kind = Kind::exit, .label = label}));
          tests.back().right = text("({}) == {}", value, code.substr(0, colon));
        }
        code.remove_prefix(colon + 1);
      }
      cases.emplace_back(label, parse(take_bracket(code), targets));
    }
    tests.push_back({.kind = Kind::exit, .label = otherwise});
    Nodes inner = std::move(tests);
    for (auto& [label, body] : cases) {
      body.insert(body.begin(), {.kind = Kind::block, .label = label, .body = std::move(inner)});
      inner = std::move(body);
    }
    return {.kind = Kind::block, .label = targets.on_break, .body = std::move(inner)};
  }

  void parse_simple(std::string_view code, Targets targets, Nodes& nodes) {
    if (code == "break" || code == "continue") {
      const int label = code == "break" ? targets.on_break : targets.on_continue;
      if (label < 0) reject(code);
      nodes.push_back({.kind = Kind::exit, .label = label});
    } else if (take(code, "return")) {
      if (!code.empty()) {
        nodes.push_back(
            {.left = std::string(kResult), .right = without_detours(std::string(code))});
      }
      nodes.push_back({.kind = Kind::exit, .label = kReturn});
    } else if (!code.empty()) {
      nodes.push_back(parse_statement(without_detours(std::string(code))));
    }
  }

  Node parse_statement(std::string_view code) {
    const std::size_t equals = find_outside(code, " = ");
    const std::string_view left = code.substr(0, equals);
    const std::string_view right = equals == kNone ? "" : trim(code.substr(equals + 3));
    if (auto [type, name] = declaration(left); !type.empty()) {
      function_.types[name] = type;
      return {.left = name, .right = std::string(right)};
    }
    if (equals == kNone) return {.right = std::string(code)};
    return {.left = std::string(left), .right = std::string(right)};
  }

  Function& function_;
  int labels_ = kReturn;
};

// `item` ends in its body, which starts at `brace`.
void add_function(Unit& unit, std::string_view item, std::size_t brace) {
  const std::size_t open = find_outside(item, "(");
  const auto [result, name] = declaration(item.substr(0, open));
  if (result.empty()) reject(item);
  Function& function = unit.functions[name];
  if (result != "void") function.types.emplace(kResult, result);
  for (const auto parameter : split(item.substr(open + 1, closing(item, open) - open - 1), ",")) {
    const auto [type, local] = declaration(parameter);
    if (type.empty()) reject(parameter);
    function.parameters.push_back(local);
    function.types[local] = type;
  }
  function.body = BodyParser(function).parse(item.substr(brace), {});
  if (item.starts_with("__global__")) {
    unit.entry = name;
  } else {
    unit.items.push_back({name, std::string(item)});
  }
}

}  // namespace

bool any_node(const Node& node, const std::function<bool(const Node&)>& test) {
  const auto inside = [&](const Node& inner) { return any_node(inner, test); };
  return test(node) || std::any_of(node.body.begin(), node.body.end(), inside) ||
         std::any_of(node.other.begin(), node.other.end(), inside);
}

Unit parse(std::string_view source) {
  Unit unit;
  std::string strings;
  const std::string cleaned = clean(source, strings);
  unit.items.push_back({"", strings});
  for (std::string_view code = trim(cleaned); !code.empty(); code = trim(code)) {
    const std::size_t stop = code.find_first_of(";{=");
    if (stop == kNone) reject(code);
    const bool is_function = code[stop] == '{' && trim(code.substr(0, stop)).ends_with(')');
    const std::size_t last = is_function ? closing(code, stop) : find_outside(code, ";");
    if (last == kNone) reject(code);
    const std::string_view item = code.substr(0, last + 1);
    if (is_function) {
      add_function(unit, item, stop);
    } else if (item.find("__shared__ ") != kNone) {
      const auto [type, name] = declaration(item.substr(0, last));
      if (type.empty()) reject(item);
      unit.shared[name] = type;
    } else {
      unit.items.push_back({"", std::string(item)});
    }
    code.remove_prefix(item.size());
  }
  if (unit.entry.empty()) fail(Errc::compile_failed, "Slang's output has no entry point");
  return unit;
}

}  // namespace plait::compiler::host
