#include "base/wgsl/scopes.hpp"

#include <deque>

namespace plait::wgsl {
namespace {

class Scopes {
 public:
  void open(bool is_header) { marks_.push_back({locals_.size(), is_header}); }
  /// The header of a `for` ends with its body.
  void close() {
    do {
      if (marks_.empty()) return;
      for (; locals_.size() > marks_.back().locals; locals_.pop_back()) {
        by_name_[locals_.back().name].pop_back();
      }
      marks_.pop_back();
    } while (!marks_.empty() && marks_.back().is_header);
  }
  void add(Declaration local) {
    const Declaration& kept = locals_.emplace_back(std::move(local));
    by_name_[kept.name].push_back(&kept);
  }
  const Declaration* find(std::string_view name) const {
    const auto found = by_name_.find(name);
    return found == by_name_.end() || found->second.empty() ? nullptr : found->second.back();
  }

 private:
  struct Mark {
    std::size_t locals;
    bool is_header;
  };

  std::deque<Declaration> locals_;
  std::vector<Mark> marks_;
  std::map<std::string_view, std::vector<const Declaration*>> by_name_;
};

}  // namespace

void walk_scopes(const Declaration& function,
                 const std::function<void(std::size_t at, const FindLocal& local)>& visit) {
  Scopes scopes;
  for (Declaration& parameter : parse_list(function.parameters)) scopes.add(std::move(parameter));
  const FindLocal local = [&](std::string_view name) { return scopes.find(name); };
  const Tokens body = function.body;
  // A name is in scope only from the end of its declaration.
  std::optional<Declaration> declaring;
  for (std::size_t at = 0; at < body.size(); ++at) {
    const std::string_view word = body[at].text;
    if (word == "{" || word == "for") scopes.open(word == "for");
    if (word == "}") scopes.close();
    if (word == "var" || word == "let" || word == "const") {
      declaring = read_declaration(body.subspan(at));
    }
    if (word == ";" && declaring) {
      scopes.add(std::move(*declaring));
      declaring.reset();
    }
    const bool is_declared = declaring && word.data() == declaring->name.data();
    if (!is_declared && (at == 0 || body[at - 1] != ".")) visit(at, local);
  }
}

}  // namespace plait::wgsl
