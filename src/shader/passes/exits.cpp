// SPIR-V and WGSL can only break out of the innermost loop or switch. An exit that goes further
// sets its block's flag, which is tested after each block on the way.
#include <algorithm>
#include <set>

#include "shader/builder.hpp"
#include "shader/passes/passes.hpp"

namespace plait::shader {
namespace {

using Kind = Node::Kind;

class ExitLimiter {
 public:
  explicit ExitLimiter(Form& form) : form_(form) {}

  void run(Function& function) {
    Scope outermost;
    visit(function.body, outermost, false);
  }

 private:
  struct Scope {
    Label label = 0;
    std::vector<Label> same_end = {};  ///< The blocks that end where it does, itself included.
    std::set<Label> passing = {};      ///< Those that exits from inside it are on their way to.
  };

  static bool has_exit(const Node& node) {
    bool found = false;
    for (const Nodes& arm : node.arms) {
      for_each_node(arm, [&](const Node& inner) { found |= inner.kind == Kind::exit; });
    }
    return found;
  }

  /// Notes that an exit from `scope` is on its way to `label`. Returns whether that lies further
  /// out.
  static bool passes(Label label, Scope& scope) {
    if (std::ranges::find(scope.same_end, label) != scope.same_end.end()) return false;
    scope.passing.insert(label);
    return true;
  }

  void leave(Builder& builder, Label label, Scope& scope) {
    if (passes(label, scope)) {
      Id& flag = flags_[label];
      if (flag == 0) flag = form_.variable(form_.types.boolean);
      builder.store(flag, form_.boolean(true));
    }
    builder.exit(scope.label);
  }

  void visit_block(Builder& builder, Node block, Scope& outer, bool at_end) {
    Scope scope = {block.label, at_end ? outer.same_end : std::vector<Label>()};
    scope.same_end.push_back(block.label);
    Nodes& body = block.arms[0];
    if (body.size() == 1 && (body[0].kind == Kind::loop || body[0].kind == Kind::choice)) {
      for (Nodes& arm : body[0].arms) visit(arm, scope, body[0].kind == Kind::choice);
    } else {
      visit(body, scope, true);
    }
    if (flags_.contains(block.label)) builder.store(flags_[block.label], form_.boolean(false));
    builder.append(std::move(block));
    if (scope.passing.empty()) return;
    // One branch serves them all, since drivers are slow on many.
    Id goes_on = form_.boolean(false);
    for (const Label label : scope.passing) {
      passes(label, outer);
      goes_on = builder.binary(Op::OpLogicalOr, goes_on, builder.load(flags_[label]));
    }
    builder.branch(goes_on, [&](Builder& on) { on.exit(outer.label); });
  }

  /// With `at_end`, the list ends where the scope does.
  void visit(Nodes& nodes, Scope& scope, bool at_end) {
    Nodes out;
    Builder builder(form_, out);
    for (Node& node : nodes) {
      const bool last = at_end && &node == &nodes.back();
      if (node.kind == Kind::exit) {
        leave(builder, node.label, scope);
      } else if (node.kind == Kind::block) {
        visit_block(builder, std::move(node), scope, last);
      } else if (node.kind == Kind::loop || (node.kind == Kind::choice && has_exit(node))) {
        Node block = {
            .kind = Kind::block, .label = form_.add_label(), .arms = std::vector<Nodes>(1)};
        block.arms[0].push_back(std::move(node));
        visit_block(builder, std::move(block), scope, last);
      } else {
        for (Nodes& arm : node.arms) visit(arm, scope, last);
        builder.append(std::move(node));
      }
    }
    nodes = std::move(out);
  }

  Form& form_;
  std::map<Label, Id> flags_;
};

}  // namespace

void limit_exits_to_one_level(Form& form) {
  for (Function& function : form.functions) ExitLimiter(form).run(function);
}

}  // namespace plait::shader
