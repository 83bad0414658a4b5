#include "backends/webgpu/kernels/workarounds.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "base/wgsl/scopes.hpp"

namespace plait::webgpu {
namespace {

using wgsl::Declaration;
using wgsl::Tokens;

/// A variable, or what a pointer points to, and the members and indices that follow it.
struct Path {
  std::string_view name;
  Tokens root;                ///< `name`, or `(*name)`.
  std::vector<Tokens> steps;  ///< Each is `.member` or `[index]`.
};

Tokens without_parentheses(Tokens tokens) {
  while (wgsl::matches(tokens, 0, "(") && wgsl::skip(tokens, 0) == tokens.size()) {
    tokens = wgsl::inside(tokens, 0);
  }
  return tokens;
}

std::optional<Path> path_of(Tokens tokens) {
  if (tokens.empty()) return std::nullopt;
  const bool follows = wgsl::matches(tokens, 0, "( *") && wgsl::matches(tokens, 3, ")");
  Path path = {tokens[follows ? 2 : 0].text, tokens.first(follows ? 4 : 1), {}};
  for (std::size_t at = path.root.size(); at < tokens.size(); at += path.steps.back().size()) {
    const bool member = tokens[at] == "." && at + 1 < tokens.size();
    if (!member && tokens[at] != "[") return std::nullopt;
    path.steps.push_back(tokens.subspan(at, member ? 2 : wgsl::skip(tokens, at) - at));
  }
  return path;
}

/// What `ptr<space, type>` has between its angle brackets. Empty for any other type.
std::vector<Tokens> pointer_arguments(Tokens type) {
  return wgsl::matches(type, 0, "ptr <") ? wgsl::split(wgsl::inside(type, 1))
                                         : std::vector<Tokens>();
}

Tokens result_tokens(const Declaration& function) {
  const std::size_t open = wgsl::find(function.all, "{");
  const std::size_t arrow = wgsl::find(function.all.first(open), "-");
  return arrow + 2 < open ? function.all.subspan(arrow + 2, open - arrow - 2) : Tokens();
}

class CallRewriter {
 public:
  explicit CallRewriter(std::string_view source) : source_(source), shader_(source) {}

  std::string run() {
    for (const Declaration& function : shader_.declarations()) {
      if (function.keyword != "fn") continue;
      const Tokens body = function.body;
      walk_scopes(function, [&](std::size_t at, const wgsl::FindLocal& local) {
        local_ = &local;
        if (body[at] == "var" || body[at] == "let") note_type(body.subspan(at));
        const Declaration* callee =
            wgsl::matches(body, at + 1, "(") ? find(body[at].text) : nullptr;
        if (callee != nullptr && callee->keyword == "fn") rewrite(body, at, *callee);
      });
    }
    return edits_.apply(source_) + added_;
  }

 private:
  /// The text of the function that stands in for one call.
  struct Wrapper {
    std::string name, parameters = {}, before = {}, arguments = {}, after = {};
  };

  const Declaration* find(std::string_view name) const {
    const Declaration* local = (*local_)(name);
    return local != nullptr ? local : shader_.find(name);
  }

  // The names in an initial value mean what they do at the declaration, so this cannot wait.
  void note_type(Tokens tokens) {
    const Declaration declared = wgsl::read_declaration(tokens);
    if (declared.type.empty()) inferred_[declared.name.data()] = type_of(declared.value);
  }

  /// Of a variable or a value, or of what a pointer parameter points to. Null if it is not known.
  const wgsl::Type* type_of(const Declaration& named) {
    if (const auto pointer = pointer_arguments(named.type); pointer.size() > 1) {
      return shader_.plain_type(pointer[1]);
    }
    if (!named.type.empty()) return shader_.plain_type(named.type);
    const auto found = inferred_.find(named.name.data());
    return found != inferred_.end() ? found->second : type_of_call(named.value);
  }

  const wgsl::Type* type_of_call(Tokens value) {
    const std::size_t open = wgsl::find(value, "(");
    if (open == 0 || open == value.size() || wgsl::skip(value, open) != value.size())
      return nullptr;
    if (open != 1 && (value[1] != "<" || wgsl::skip(value, 1) != open)) return nullptr;
    const Declaration* callee = shader_.find(value[0].text);
    const bool calls = callee != nullptr && callee->keyword == "fn";
    return shader_.plain_type(calls ? result_tokens(*callee) : value.first(open));
  }

  const wgsl::Type* type_of(Tokens value) {
    value = without_parentheses(value);
    if (wgsl::matches(value, 0, "*")) value = value.subspan(1);
    const auto path = path_of(value);
    const Declaration* root = path ? find(path->name) : nullptr;
    if (root == nullptr) return type_of_call(value);
    const wgsl::Type* type = type_of(*root);
    for (const Tokens step : path->steps) {
      if (type == nullptr) break;
      const auto member = std::ranges::find(type->members, step[1].text, &wgsl::Type::Member::name);
      type = step[0] == "["                  ? type->element
             : member != type->members.end() ? member->type
                                             : nullptr;
    }
    return type;
  }

  /// Returns false, and changes nothing, unless `argument` points to a part of a known variable.
  bool pass_whole(Tokens argument, Tokens wanted, const std::string& name, Wrapper& wrapper) {
    const auto pointer = pointer_arguments(wanted);
    if (pointer.size() < 2 || !wgsl::matches(argument, 0, "&")) return false;
    const Tokens target = without_parentheses(argument.subspan(1));
    const auto path = path_of(target);
    const Declaration* root = path && !path->steps.empty() ? find(path->name) : nullptr;
    const wgsl::Type* whole = root != nullptr ? type_of(*root) : nullptr;
    if (whole == nullptr) return false;

    const bool is_pointer = !pointer_arguments(root->type).empty();
    const auto replace = [&](const wgsl::Token* first, const wgsl::Token* last, std::string by) {
      edits_.replace({first->text.begin(), last->text.end()}, std::move(by));
    };
    replace(&argument.front(), &path->root.back(), text("{}{}", is_pointer ? "" : "&", path->name));
    const std::string_view space = wgsl::spelling(pointer[0]);
    wrapper.parameters += text("{}: ptr<{}, {}>, ", name, space, whole->name);
    std::string part = text("(*{})", name);
    for (const Tokens step : path->steps) {
      if (step[0] == ".") {
        part += text(".{}", step[1].text);
        replace(&step.front(), &step.back(), "");
        continue;
      }
      const std::string index = text("{}_{}", name, step.data() - target.data());
      wrapper.parameters += index + ": u32, ";
      part += text("[{}]", index);
      edits_.replace(step.front().text, ", u32(");
      edits_.replace(step.back().text, ")");
    }
    if (&target.back() != &argument.back()) replace(&target.back() + 1, &argument.back(), "");

    const std::string copy = text("{}_{}", wrapper.name, name);
    const bool is_private = space == "private";
    if (is_private) added_ += text("\nvar<private> {}: {};", copy, wgsl::spelling(pointer[1]));
    wrapper.before += text("{}{} = {}; ", is_private ? "" : "var ", copy, part);
    wrapper.arguments += text("&{}, ", copy);
    wrapper.after += text("{} = {}; ", part, copy);
    return true;
  }

  void rewrite(Tokens body, std::size_t at, const Declaration& callee) {
    const std::vector<Tokens> arguments = wgsl::split(wgsl::inside(body, at + 1));
    const std::vector<Declaration> parameters = wgsl::parse_list(callee.parameters);
    if (arguments.size() != parameters.size()) return;
    Wrapper wrapper = {text("plait_call{}", body[at].text.data() - source_.data())};
    for (std::size_t index = 0; index < arguments.size(); ++index) {
      const std::string name = text("plait_{}", index);
      const Tokens type = parameters[index].type;
      if (pass_whole(without_parentheses(arguments[index]), type, name, wrapper)) continue;
      wrapper.parameters += text("{}: {}, ", name, wgsl::spelling(type));
      wrapper.arguments += name + ", ";
    }
    if (wrapper.after.empty()) return;
    edits_.replace(body[at].text, wrapper.name);
    const std::string_view result = wgsl::spelling(result_tokens(callee));
    const bool gives = !result.empty();
    added_ +=
        text("\nfn {}({}) {}{} {{ {}{}{}({}); {}{} }}", wrapper.name, wrapper.parameters,
             gives ? "-> " : "", result, wrapper.before, gives ? "let plait_result = " : "",
             callee.name, wrapper.arguments, wrapper.after, gives ? "return plait_result;" : "");
  }

  std::string_view source_;
  wgsl::Shader shader_;
  const wgsl::FindLocal* local_ = nullptr;
  std::map<const char*, const wgsl::Type*> inferred_;  ///< By the name in the declaration.
  wgsl::Edits edits_;
  std::string added_;
};

}  // namespace

std::string zero_loop_variables(std::string_view source) {
  const wgsl::Shader shader(source);
  wgsl::Edits edits;
  for (const Declaration& function : shader.declarations()) {
    const Tokens body = function.body;
    bool past_a_loop = false;
    for (std::size_t at = 0; at < body.size(); ++at) {
      past_a_loop |= body[at] == "loop" || body[at] == "for" || body[at] == "while";
      if (!past_a_loop || body[at] != "var") continue;
      const Declaration variable = wgsl::read_declaration(body.subspan(at));
      if (!variable.value.empty()) continue;
      edits.replace(variable.all.back().text, text(" = {}();", wgsl::spelling(variable.type)));
    }
  }
  return edits.apply(source);
}

std::string pass_whole_variables(std::string_view source) { return CallRewriter(source).run(); }

}  // namespace plait::webgpu
