#include "shader/passes/simplify.hpp"

#include <unordered_map>

#include "shader/passes/passes.hpp"
#include "shader/passes/temporaries.hpp"
#include "shader/tidy.hpp"

namespace plait::shader {
namespace {

// Nearly every kernel settles in fewer. What is left after these is still right.
constexpr int kMostRounds = 6;

bool erase_unneeded(Nodes& nodes, const std::vector<bool>& needed) {
  bool found = std::erase_if(nodes, [&](const Node& node) {
                 return node.kind == Node::Kind::instruction && !needed[node.value];
               }) != 0;
  for (Node& node : nodes) {
    for (Nodes& arm : node.arms) found |= erase_unneeded(arm, needed);
  }
  return found;
}

void remove_uncalled_functions(Form& form) {
  std::vector<Word> order = {0};
  std::unordered_map<Word, Word> numbers = {{0, 0}};
  std::deque<Function> called;
  for (std::size_t next = 0; next < order.size(); ++next) {
    const Function& function = called.emplace_back(std::move(form.functions[order[next]]));
    for_each_instruction(form, function.body, [&](Id id, const Instruction& one) {
      if (one.op != Op::OpFunctionCall) return;
      const auto [number, is_new] =
          numbers.try_emplace(form.literal_at(one[0]), word(order.size()));
      if (is_new) order.push_back(number->first);
      form[id].operands[0] = form.literal(number->second);
    });
  }
  form.functions = std::move(called);
}

}  // namespace

// A store to a local variable is needed once the variable is.
bool remove_dead_code(Form& form, Function& function) {
  std::unordered_multimap<Id, Id> stores;
  Ids pending = {function.result};
  for_each_node(function.body, [&](const Node& node) {
    const Instruction& one = form[node.value];
    if (node.kind != Node::Kind::instruction) return pending.push_back(node.value);
    if (effect_of(one) != Effect::action) return;
    const Id root = one.op == Op::OpStore ? root_of(form, one[0]) : 0;
    if (form[root].op == Op::OpVariable && form.type_of(root)->storage == StorageClass::Function) {
      stores.emplace(root, node.value);
    } else {
      pending.push_back(node.value);
    }
  });
  std::vector<bool> needed(form.id_bound());
  while (!pending.empty()) {
    const Id id = pending.back();
    pending.pop_back();
    if (needed[id]) continue;
    needed[id] = true;
    pending.insert(pending.end(), form[id].operands.begin(), form[id].operands.end());
    if (form[id].op != Op::OpVariable) continue;
    for (auto [store, end] = stores.equal_range(id); store != end; ++store) {
      pending.push_back(store->second);
    }
  }
  return erase_unneeded(function.body, needed);
}

void simplify(Form& form) {
  for (Function& function : form.functions) {
    bool again = true;
    for (int round = 0; again && round < kMostRounds; ++round) {
      again = forward_values(form, function);
      tidy_control_flow(form, function);
      remove_dead_code(form, function);
      again |= replace_local_arrays(form, function);
    }
    hoist_temporaries(form, function);
    do {
      tidy_control_flow(form, function);
    } while (remove_dead_code(form, function));
  }
  remove_uncalled_functions(form);
}

}  // namespace plait::shader
