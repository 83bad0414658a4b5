#include "compiler/wgsl/reassociation.hpp"

#include <algorithm>
#include <iterator>
#include <utility>

#include "compiler/wgsl/code.hpp"
#include "shader/passes/passes.hpp"

namespace plait::compiler::wgsl_text {
namespace {

// What a driver may find out about a float.
enum Trait : std::uint8_t {
  kSum = 1,
  kProduct = 2,
  kHasDifference = 4,  // It is a sum with a negative term.
  kHasConstant = 8,    // It is a sum with a constant term, or a product with a constant factor.
  kUnfused = 16,       // It is a sum that is not fused with a product.
};

class OrderKeeper {
 public:
  explicit OrderKeeper(Form& form) : form_(form) {}

  void run(shader::Function& function) {
    // Unrolling a loop shows a driver what was stored in a thread's variable.
    for_each_instruction(form_, function.body, [&](Id, const Instruction& instruction) {
      if (instruction.op != Op::OpStore) return;
      const Id root = root_of(form_, instruction[0]);
      if (form_[root].op != Op::OpVariable) return;
      const unsigned traits = traits_of(instruction[1]);
      if (form_[root].type->storage == shader::StorageClass::Function) stored_[root] |= traits;
    });
    chosen_.clear();  // It was filled before all stores were known.
    for_each_instruction(form_, function.body, [&](Id id, const Instruction& instruction) {
      for (std::size_t at = 0; at < instruction.operands.size(); ++at) {
        if (must_hide(instruction, at)) hidden_.emplace(id, at);
      }
    });
    if (hidden_.empty()) return;

    const Id zero = add_unknown_zero(form_, function);
    rewrite(form_, function, [&](shader::Builder& builder, Id id, Instruction& instruction) {
      for (std::size_t at = 0; at < instruction.operands.size(); ++at) {
        if (hidden_.contains({id, at}))
          instruction.operands[at] = hide_from_driver(builder, instruction[at], zero);
      }
      return id;
    });
  }

 private:
  bool is_constant(Id id) const { return form_[id].op == Op::OpConstant; }
  bool is_negation(Id id) const { return form_[id].op == Op::OpFNegate; }
  Id unnegated(Id id) const { return is_negation(id) ? form_[id][0] : id; }

  unsigned traits_of(const Instruction& instruction) const {
    const auto any = [&](bool (OrderKeeper::*test)(Id) const, Trait trait) {
      const auto first = instruction.operands.begin() + (instruction.is(GLSLstd450Fma) ? 2 : 0);
      const auto holds = [&](Id id) { return (this->*test)(id); };
      return std::any_of(first, instruction.operands.end(), holds) ? unsigned{trait} : 0U;
    };
    if (instruction.op == Op::OpFMul || instruction.op == Op::OpFDiv) {
      return kProduct | any(&OrderKeeper::is_constant, kHasConstant);
    }
    if (instruction.op != Op::OpFAdd && instruction.op != Op::OpFSub &&
        !instruction.is(GLSLstd450Fma)) {
      return 0;
    }
    return kSum | (instruction.is(GLSLstd450Fma) ? 0U : unsigned{kUnfused}) |
           any(&OrderKeeper::is_constant, kHasConstant) |
           (instruction.op == Op::OpFSub ? unsigned{kHasDifference}
                                         : any(&OrderKeeper::is_negation, kHasDifference));
  }

  // A driver may know the condition, or move an operation into both sides.
  unsigned traits_of_choice(const Instruction& choice) const {
    const auto known = chosen_.find(&choice);
    if (known != chosen_.end()) return known->second;
    return chosen_[&choice] = traits_of(choice[1]) | traits_of(choice[2]);
  }

  unsigned traits_of(Id value) const {
    const Instruction& instruction = form_[unnegated(value)];
    if (instruction.op == Op::OpSelect) return traits_of_choice(instruction);
    if (instruction.op != Op::OpLoad) return traits_of(instruction);
    const auto found = stored_.find(root_of(form_, instruction[0]));
    return found != stored_.end() ? found->second : 0;
  }

  bool must_hide(const Instruction& user, std::size_t at) const {
    const Type* type = form_.type_of(user[at]);
    if (type == nullptr || !type->is_floating()) return false;
    const bool comparison = user.op >= Op::OpFOrdEqual && user.op <= Op::OpFUnordGreaterThanEqual;
    const unsigned outer = traits_of(user), inner = traits_of(user[at]);
    if (comparison) return (inner & kSum) != 0 && is_compared_with_term(user[at], user[1 - at]);
    // The first step of a wave's sum or product is an ordinary one.
    if (user.op == Op::OpGroupNonUniformFAdd || user.op == Op::OpGroupNonUniformFMul) {
      return inner != 0;
    }
    if (outer == 0) return false;
    // x - x, x / x and x * 0 are NaN for some x, and x + 0 is not x for -0.
    if (is_constant(user[at])) return form_.real_at(user[at]) == 0;
    if ((user.op == Op::OpFSub || user.op == Op::OpFDiv) && at == 1 && user[0] == user[1]) {
      return true;
    }
    const bool fused = user.is(GLSLstd450Fma);
    if ((outer & kProduct) != 0 || (fused && at < 2)) {  // It is a factor.
      // A driver takes a * b * b for a * (b * b), which may overflow.
      if ((inner & kProduct) != 0) return true;
      return is_constant(user[1 - at]) && (user.exact ? inner : inner & kHasConstant) != 0;
    }
    if (user.exact) return inner != 0;
    if ((inner & kProduct) != 0 && !fused) return true;
    if ((inner & kSum) == 0) return false;
    // A driver regroups a chain of sums, unless it is one of fused products with nothing to cancel.
    return ((inner | outer) & (kHasDifference | kUnfused)) != 0 ||
           (inner & outer & kHasConstant) != 0;
  }

  // A driver takes a + b > a for b > 0, and moves a constant term to the other side.
  bool is_compared_with_term(Id sum, Id other) const {
    if (is_constant(other)) return (traits_of(sum) & kHasConstant) != 0;
    const shader::Ids& terms = form_[unnegated(sum)].operands;
    return std::ranges::find(terms, other) != terms.end();
  }

  Form& form_;
  std::map<Id, unsigned> stored_;
  mutable std::map<const Instruction*, unsigned> chosen_;
  std::set<std::pair<Id, std::size_t>> hidden_;  // Instructions, and indices of their operands.
};

}  // namespace

void keep_order_of_arithmetic(Form& form) {
  for (shader::Function& function : form.functions) OrderKeeper(form).run(function);
}

}  // namespace plait::compiler::wgsl_text
