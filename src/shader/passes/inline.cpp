// Inlining shows later passes where every pointer comes from, and the CPU's planner every barrier.
// A large function of scalars hides nothing, so it stays a function and is compiled once.
#include <algorithm>
#include <unordered_map>

#include "base/error.hpp"
#include "base/math.hpp"
#include "shader/builder.hpp"
#include "shader/checked.hpp"
#include "shader/passes/passes.hpp"

namespace plait::shader {
namespace {

using enum spv::Op;

constexpr std::uint64_t kLargestInlinedFunctionOfScalars = 40;

class Inliner {
 public:
  Inliner(Form& form, const std::set<std::string>& natives)
      : form_(form), natives_(natives), originals_(std::move(form.functions)) {}

  void run() {
    facts_.resize(originals_.size());
    form_.functions.clear();
    if (facts(0).size > kMostInstructions) {
      fail(Errc::unsupported, "with its calls inlined it has more than {} instructions",
           kMostInstructions);
    }
    keep(0);
    initialise_private_variables();
  }

 private:
  struct Facts {
    enum class State : std::uint8_t { unseen, open, done } state = State::unseen;
    std::uint64_t size = 0;  ///< With its calls inlined.
    bool pure = true;
    bool kept = false;
    std::optional<Word> index = {};  ///< Among the functions that are kept.
  };

  /// The values and labels of one inlined call.
  struct Instance {
    std::unordered_map<Id, Id> values;
    std::unordered_map<Label, Label> labels;
  };

  bool is_local(Id pointer) const {
    const Instruction& root = form_[root_of(form_, pointer)];
    return root.type->storage == StorageClass::Function;
  }

  const Facts& facts(Word index) {
    Facts& known = facts_.at(index);
    const Function& function = originals_[index];
    if (known.state == Facts::State::done) return known;
    if (known.state == Facts::State::open) {
      fail(Errc::unsupported, "'{}' calls itself, which no GPU can do; use a loop", function.name);
    }
    known.state = Facts::State::open;
    for_each_instruction(form_, function.body, [&](Id, const Instruction& one) {
      std::uint64_t size = 1;
      if (one.op == OpFunctionCall) {
        const Facts& callee = facts(form_.literal_at(one[0]));
        known.pure &= callee.pure;
        if (!callee.kept) size = callee.size;
      } else if (one.op == OpLoad || one.op == OpStore) {
        known.pure &= is_local(one[0]);
      } else {
        known.pure &= effect_of(one) == Effect::none;
      }
      for (const Id operand : one.operands) {
        known.pure &= form_[operand].op != OpVariable || is_local(operand);
      }
      known.size = saturating_add(known.size, size);
    });
    const auto is_scalar = [&](Id id) { return id != 0 && form_.type_of(id)->is_scalar(); };
    known.kept = known.pure && known.size > kLargestInlinedFunctionOfScalars &&
                 is_scalar(function.result) &&
                 std::all_of(function.parameters.begin(), function.parameters.end(), is_scalar);
    known.state = Facts::State::done;
    return known;
  }

  Word keep(Word original) {
    std::optional<Word>& index = facts_[original].index;
    if (index) return *index;
    index = word(form_.functions.size());
    const Function& from = originals_[original];
    Function& to = form_.functions.emplace_back(Function{from.name, from.parameters});
    Builder builder(form_, to.body);
    to.result = expand(from, from.parameters, builder);
    return *index;
  }

  Id expand(const Function& function, const Ids& arguments, Builder& builder) {
    Instance instance;
    for (std::size_t at = 0; at < function.parameters.size(); ++at) {
      instance.values[function.parameters[at]] = arguments.at(at);
    }
    copy(function.body, instance, builder);
    return function.result != 0 ? value(function.result, instance) : 0;
  }

  Id value(Id id, Instance& instance) {
    if (const auto found = instance.values.find(id); found != instance.values.end()) {
      return found->second;
    }
    if (form_[id].op != OpVariable || !is_local(id)) return id;
    return instance.values[id] = form_.add(Instruction(form_[id]));
  }

  void copy(const Nodes& nodes, Instance& instance, Builder& builder) {
    for (const Node& node : nodes) {
      if (node.kind == Node::Kind::instruction) {
        Instruction made = form_[node.value];
        for (Id& operand : made.operands) operand = value(operand, instance);
        const Id result = made.op == OpFunctionCall ? call(std::move(made), builder)
                                                    : builder.emit(std::move(made));
        instance.values[node.value] = result;
        continue;
      }
      Node twin = {node.kind,  value(node.value, instance),
                   0,          std::vector<Nodes>(node.arms.size()),
                   node.cases, node.unroll};
      if (node.kind == Node::Kind::block) instance.labels[node.label] = form_.add_label();
      if (node.label != 0) twin.label = instance.labels.at(node.label);
      for (std::size_t arm = 0; arm < node.arms.size(); ++arm) {
        Builder inner(form_, twin.arms[arm]);
        copy(node.arms[arm], instance, inner);
      }
      builder.append(std::move(twin));
    }
  }

  Id call(Instruction made, Builder& builder) {
    const Word callee = form_.literal_at(made[0]);
    const Function& function = originals_[callee];
    const Ids arguments(made.operands.begin() + 1, made.operands.end());
    if (function.name == "plait_axis")
      return builder.intrinsic(Intrinsic::axis, made.type, arguments);
    if (function.name == "plait_report_index") {
      report(builder, Site::Kind::data, form_.u32(Site::kNoParameter), arguments.at(1),
             arguments[0]);
    }
    if (natives_.contains(function.name)) {
      made.operands[0] = form_.string(function.name);
      return builder.intrinsic(Intrinsic::native, made.type, made.operands);
    }
    if (!facts(callee).kept) return expand(function, arguments, builder);
    made.operands[0] = form_.literal(keep(callee));
    return builder.emit(std::move(made));
  }

  // Only the entry point mentions them now, so they are as its own variables are.
  void initialise_private_variables() {
    Nodes& body = form_.entry().body;
    Nodes start;
    Builder builder(form_, start);
    for (const Id id : variables_in(form_, body)) {
      Instruction& variable = form_[id];
      if (variable.type->storage != StorageClass::Private || variable.operands.empty()) continue;
      builder.store(id, std::exchange(variable.operands, {}).front());
    }
    body.insert(body.begin(), start.begin(), start.end());
  }

  Form& form_;
  const std::set<std::string>& natives_;
  std::deque<Function> originals_;
  std::vector<Facts> facts_;
};

}  // namespace

void inline_calls(Form& form, const std::set<std::string>& natives) {
  Inliner(form, natives).run();
}

}  // namespace plait::shader
