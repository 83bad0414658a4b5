#include "compiler/wgsl/pointers.hpp"

#include <map>
#include <set>

#include "base/error.hpp"
#include "base/wgsl/shader.hpp"

namespace plait::compiler {
namespace {

using wgsl::Declaration;
using wgsl::Tokens;

// Parameters, and the variables that they point to.
using Pointees = std::map<std::string_view, std::string_view>;

void append_item(std::string& list, std::string_view item) {
  list.append(list.empty() ? "" : ", ").append(item);
}

class Specialiser {
 public:
  explicit Specialiser(std::string_view source) : shader_(source) {}

  std::string run(std::string_view entry) {
    for (const Declaration& declaration : shader_.declarations()) {
      if (declaration.keyword != "fn") output_.append(spelling(declaration.all)).append("\n");
    }
    const Declaration* function = shader_.find(entry);
    if (function == nullptr) fail(Errc::compile_failed, "Slang emitted no WGSL entry point");
    instantiate(*function, {});
    return std::move(output_);
  }

 private:
  // Of the variables at module scope, only textures and samplers have no address space.
  bool is_object(std::string_view name) const {
    const Declaration* variable = shader_.find(name);
    return variable != nullptr && variable->keyword == "var" && variable->space.empty();
  }

  // The module-scope variable that `argument` is the address of, or the object that it is, if any.
  std::string_view pointee(Tokens argument, const Pointees& known) const {
    bool address = false;
    std::string_view name;
    for (const wgsl::Token& token : argument) {
      if (token == "(" || token == ")" || token == "*") continue;
      if (!name.empty()) return {};
      if (token == "&") {
        address = true;
      } else {
        name = token.text;
      }
    }
    if (const auto forwarded = known.find(name); forwarded != known.end()) {
      return address || argument.size() == 1 ? forwarded->second : "";
    }
    if (is_object(name)) return name;
    const Declaration* variable = shader_.find(name);
    return address && variable != nullptr && variable->keyword == "var" ? name : "";
  }

  std::string call(const Declaration& function, Tokens arguments, const Pointees& known) {
    const std::vector<Declaration> parameters = wgsl::parse_list(function.parameters);
    Pointees pointees;
    std::string passed;
    std::size_t index = 0;
    for (const Tokens argument : wgsl::split(arguments)) {
      if (const std::string_view variable = pointee(argument, known); !variable.empty()) {
        pointees[parameters.at(index).name] = variable;
      } else {
        append_item(passed, rewrite(argument, known));
      }
      ++index;
    }
    return text("{}({})", instantiate(function, pointees), passed);
  }

  std::string rewrite(Tokens tokens, const Pointees& known) {
    std::string result;
    for (std::size_t at = 0; at < tokens.size();) {
      if (at != 0) result += tokens[at].space;
      const Declaration* function = shader_.find(tokens[at].text);
      if (matches(tokens, at, "( *") && matches(tokens, at + 3, ")") &&
          known.contains(tokens[at + 2].text)) {
        result += known.at(tokens[at + 2].text);
        at += 4;
      } else if (known.contains(tokens[at].text) && is_object(known.at(tokens[at].text))) {
        result += known.at(tokens[at++].text);
      } else if (function != nullptr && function->keyword == "fn" && matches(tokens, at + 1, "(")) {
        result += call(*function, inside(tokens, at + 1), known);
        at = skip(tokens, at + 1);
      } else {
        result += tokens[at++].text;
      }
    }
    return result;
  }

  // Returns the name of the copy.
  std::string instantiate(const Declaration& function, const Pointees& pointees) {
    std::string name(function.name);
    std::string parameters;
    for (const Declaration& parameter : wgsl::parse_list(function.parameters)) {
      if (const auto found = pointees.find(parameter.name); found != pointees.end()) {
        name += text("_{}_is_{}", found->first, found->second);
      } else {
        append_item(parameters, spelling(parameter.all));
      }
    }
    if (!emitted_.insert(name).second) return name;

    const std::size_t named = find(function.all, "fn") + 1;
    const std::string rest = rewrite(function.all.subspan(skip(function.all, named + 1)), pointees);
    output_ +=
        text("\n{} {}({}) {}\n", spelling(function.all.first(named)), name, parameters, rest);
    return name;
  }

  wgsl::Shader shader_;
  std::set<std::string> emitted_;
  std::string output_;
};

}  // namespace

std::string specialise_pointers(std::string_view source, std::string_view entry) {
  return Specialiser(source).run(entry);
}

}  // namespace plait::compiler
