// A function that is not inlined has no effects, so it cannot report. Its twin takes the same
// arguments and the number of a field, and returns that field of the first violation. Only the code
// that the indices depend on is left in a twin.
#include "shader/passes/checks.hpp"

namespace plait::shader {
namespace {

using enum spv::Op;

class FunctionReports {
 public:
  FunctionReports(Form& form, const Profile& profile)
      : form_(form), field_(form.types.integer(profile.has_wide_integers ? 64 : 32, true)) {}

  void run() {
    rewrite(form_, form_.entry(), [&](Builder& builder, Id id, const Instruction& one) {
      if_violated(builder, one, [&](Builder& b, Word twin) {
        const auto get = [&](Field field) { return call(b, twin, one, form_.u32(field)); };
        const Id name = b.binary(OpISub, b.convert(get(kName), form_.types.u32), form_.u32(1));
        const Id length = b.convert(get(kLength), form_.types.u32);
        report(b, Site::Kind::named, name, length, get(kPosition));
      });
      return id;
    });
  }

 private:
  /// The name is one more than its place in Signature::arrays, and zero if all is well.
  enum Field : std::uint8_t { kName, kLength, kPosition };

  Id call(Builder& b, Word twin, const Instruction& original, Id field) {
    Ids operands = original.operands;
    operands[0] = form_.literal(twin);
    operands.push_back(field);
    return b.op(OpFunctionCall, field_, std::move(operands));
  }

  void if_violated(Builder& b, const Instruction& one,
                   const std::function<void(Builder&, Word)>& then) {
    const Word twin = one.op == OpFunctionCall ? twin_of(form_.literal_at(one[0])) : 0;
    if (twin == 0) return;
    const Id name = call(b, twin, one, form_.u32(kName));
    b.branch(b.compare(OpINotEqual, name, b.like(name, 0)), [&](Builder& in) { then(in, twin); });
  }

  // Zero if the function has no check, and calls none that has.
  Word twin_of(Word index) {
    if (const auto found = twins_.find(index); found != twins_.end()) return found->second;
    Function& original = form_.functions[index];
    bool reports = false;
    for_each_instruction(form_, original.body, [&](Id, const Instruction& one) {
      reports |= one.is(Intrinsic::report) ||
                 (one.op == OpFunctionCall && twin_of(form_.literal_at(one[0])) != 0);
    });
    if (!reports) return twins_[index] = 0;
    Function twin = make_twin(original);
    rewrite(form_, original,
            [](Builder&, Id id, Instruction& one) { return one.is(Intrinsic::report) ? 0 : id; });
    form_.functions.push_back(std::move(twin));
    return twins_[index] = word(form_.functions.size() - 1);
  }

  Function make_twin(const Function& original) {
    Function twin = {original.name + "_violation"};
    std::unordered_map<Id, Id> own;
    for (const Id parameter : original.parameters) {
      twin.parameters.push_back(own[parameter] = form_.add(Instruction(form_[parameter])));
    }
    for (const Id variable : variables_in(form_, original.body)) {
      if (form_.type_of(variable)->storage != StorageClass::Function) continue;
      own[variable] = form_.add(Instruction(form_[variable]));
    }
    twin.body = copy_nodes(form_, original.body, std::move(own));
    const Id field = form_.add({.op = OpFunctionParameter, .type = form_.types.u32});
    twin.parameters.push_back(field);

    const Id answer = form_.variable(field_);
    const Label done = form_.add_label();
    const auto give = [&](Builder& b, Id value) {
      b.store(answer, value);
      b.exit(done);
    };
    rewrite(form_, twin, [&](Builder& b, Id id, const Instruction& one) -> Id {
      if_violated(b, one, [&](Builder& in, Word inner) { give(in, call(in, inner, one, field)); });
      if (!one.is(Intrinsic::report)) return id;
      const auto pick = [&](Field which, Id value, Id otherwise) {
        return b.select(b.compare(OpIEqual, field, form_.u32(which)), b.convert(value, field_),
                        otherwise);
      };
      const Id name = b.binary(OpIAdd, one[1], form_.u32(1));
      give(b, pick(kName, name, pick(kLength, one[2], b.convert(one[3], field_))));
      return 0;
    });
    Node block = {.kind = Node::Kind::block, .label = done};
    block.arms.push_back(std::exchange(twin.body, {}));
    Builder builder(form_, twin.body);
    builder.store(answer, form_.constant(field_, 0));
    builder.append(std::move(block));
    twin.result = builder.load(answer);
    return twin;
  }

  Form& form_;
  const Type* field_;
  std::map<Word, Word> twins_;
};

}  // namespace

void report_from_functions(Form& form, const Profile& profile) {
  if (form.functions.size() > 1) FunctionReports(form, profile).run();
}

}  // namespace plait::shader
