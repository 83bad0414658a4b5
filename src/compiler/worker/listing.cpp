#include "compiler/worker/listing.hpp"

#include <algorithm>
#include <sstream>

#include "base/error.hpp"
#include "compiler/worker/session.hpp"

namespace plait::compiler {
namespace {

std::string between(const std::string& line, char opening, char closing) {
  const std::size_t start = line.find(opening) + 1;
  return line.substr(start, line.find(closing, start) - start);
}

}  // namespace

// Decorations stand on the lines before what they belong to. A generic function is indented inside
// a `generic`, which has its symbol.
Listing::Listing(slang::IModule& module) : module_(&module) {
  Owned<slang::IBlob> listing;
  module.disassemble(listing.put());
  text_ = text_of(listing);
  std::istringstream lines(text_);
  std::string name, generic, symbol;
  for (std::string line; std::getline(lines, line);) {
    if (line.starts_with("[export(")) symbol = between(line, '"', '"');
    if (line.starts_with("generic %")) generic = between(line, '%', '\t');
    if (line.find("[entryPoint(") != std::string::npos) name = between(line, '"', '"');
    if (name.empty() || line.find("func %") == std::string::npos) continue;
    entry_points_.push_back({std::exchange(name, {}),
                             line.starts_with('\t') ? text("specialize(%{},", generic)
                                                    : text("call %{}(", between(line, '%', '\t')),
                             symbol});
  }
}

bool Listing::tests_difference_with_itself() const {
  constexpr std::string_view kDifference = "\t= sub(";
  for (auto at = text_.find(kDifference); at != std::string::npos;
       at = text_.find(kDifference, at + 1)) {
    const std::size_t start = text_.rfind('\n', at) + 1;
    const std::string line = text_.substr(start, text_.find('\n', at) - start);
    const std::string left = between(line.substr(at - start), '(', ',');
    if (!line.ends_with(text("({0}, {0})", left))) continue;
    for (const char* test : {"cmpEQ", "cmpNE"}) {
      for (const char* type : {"Half", "Float", "Double"}) {
        if (has(text("{}(%{}, 0 : {})", test, between(line, '%', '\t'), type))) return true;
      }
    }
  }
  return false;
}

bool Listing::calls(std::string_view function) const {
  return has(text("[import(\"_S4core{}{}", function.size(), function));
}

// `fwd_diff(pow)` names only the derivative, or a member of the function.
bool Listing::may_differentiate(std::string_view function) const {
  return calls(text("__d_{}", function)) ||
         ((has("Differentiate") || has("fwd_diff") || has("bwd_diff")) &&
          has(text("4core{}{}", function.size(), function)));
}

bool Listing::has_called_entry_point(std::string_view own, const std::vector<Listing>& all) const {
  return std::ranges::any_of(entry_points_, [&](const EntryPoint& entry) {
    const std::string imported = text("[import(\"{}\")]", entry.symbol);
    const auto imports = [&](const Listing& other) { return other.has(imported); };
    return entry.name != own && (has(entry.call) || std::ranges::any_of(all, imports));
  });
}

}  // namespace plait::compiler
