// Slang keeps a buffer or a texture that is chosen at run time in a variable. Here the variable
// holds the parameter's number instead, and each load selects among the parameters that it can be.
// Every access then shows which buffers it may touch, and how long those are.
#include <map>
#include <set>

#include "base/error.hpp"
#include "shader/builder.hpp"
#include "shader/passes/passes.hpp"

namespace plait::shader {
namespace {

using enum spv::Op;

class ChosenResources {
 public:
  explicit ChosenResources(Form& form) : form_(form) {}

  void run() {
    while (find_candidates()) {
    }
    rewrite(form_, form_.entry(),
            [&](Builder& b, Id id, Instruction& one) { return visit(b, id, one); });
  }

 private:
  /// Stands among the candidates for any value that is no whole parameter.
  static constexpr Word kOther = ~Word{0};

  Id variable_of(Id pointer) const {
    const Id root = root_of(form_, pointer);
    const Type* type = form_.type_of(root);
    if (form_[root].op != OpVariable || type->storage != StorageClass::Function) return 0;
    const Type* held = form_.type_of(pointer)->element;
    return held == form_.types.address || held->kind == Type::Kind::opaque ? root : 0;
  }

  void add_candidates(Id value, std::set<Word>& to) {
    const Instruction& made = form_[value];
    if (made.is(Intrinsic::buffer) || made.is(Intrinsic::object)) {
      to.insert(form_.literal_at(made[0]));
    } else if (made.op == OpSelect) {
      add_candidates(made[1], to);
      add_candidates(made[2], to);
    } else if (const Id variable = made.op == OpLoad ? variable_of(made[0]) : 0) {
      to.merge(std::set<Word>(candidates_[variable]));
    } else {
      to.insert(kOther);
    }
  }

  bool find_candidates() {
    bool grew = false;
    for_each_instruction(form_, form_.entry().body, [&](Id, const Instruction& one) {
      const Id variable = one.op == OpStore ? variable_of(one[0]) : 0;
      if (variable == 0) return;
      std::set<Word>& known = candidates_[variable];
      const std::size_t before = known.size();
      add_candidates(one[1], known);
      grew |= known.size() != before;
    });
    return grew;
  }

  Id number_of(Builder& b, Id value) {
    const Instruction& made = form_[value];
    if (made.op != OpSelect)
      return form_.u32(made.op == OpIntrinsic ? form_.literal_at(made[0]) : 0);
    const Id yes = number_of(b, made[1]), no = number_of(b, made[2]);
    return b.select(made[0], yes, no);
  }

  Id number_at(Builder& b, Id pointer) {
    const Id variable = root_of(form_, pointer);
    const Word count = form_.type_of(variable)->element->count;
    Id& numbers = numbers_[variable];
    if (numbers == 0) {
      numbers =
          form_.variable(count == 0 ? form_.types.u32 : form_.types.array(form_.types.u32, count));
    }
    return pointer == variable ? numbers : b.chain(numbers, form_[pointer][1]);
  }

  Id length(Builder& b, Id address, Word stride, Word header) {
    const Instruction& root = form_[root_of(form_, address)];
    if (root.op == OpSelect) {
      const Id yes = length(b, root[1], stride, header), no = length(b, root[2], stride, header);
      return b.select(root[0], yes, no);
    }
    if (!root.is(Intrinsic::buffer)) {
      fail(Errc::unsupported, "it asks for the length of a buffer that is no parameter");
    }
    const Word index = form_.literal_at(root[0]);
    constexpr Word kCount = offsetof(hal::BufferArgument, count);
    const std::size_t size = form_.signature.parameters.at(index).size;
    if (header == 0 && (size <= 1 || size == stride)) {
      const Id count = b.argument(form_.types.u32, index, kCount);
      return size == 1 ? b.binary(OpUDiv, count, form_.u32(stride)) : count;
    }
    const Id count = b.argument(form_.types.u64, index, kCount), start = b.like(count, header);
    const Id end = b.math(GLSLstd450UMax, {b.binary(OpIMul, count, b.like(count, size)), start});
    const Id whole = b.binary(OpUDiv, b.binary(OpISub, end, start), b.like(count, stride));
    return b.convert(whole, form_.types.u32);
  }

  Id visit(Builder& b, Id id, Instruction& one) {
    if (one.op == OpArrayLength) {
      return b.convert(length(b, one[0], form_.literal_at(one[1]), form_.literal_at(one[2])),
                       one.type);
    }
    const Id variable = one.op == OpLoad || one.op == OpStore ? variable_of(one[0]) : 0;
    const std::set<Word>& candidates = candidates_[variable];
    if (candidates.empty() || candidates.contains(kOther)) return id;
    const Id place = number_at(b, one[0]);
    if (one.op == OpStore) return b.store(place, number_of(b, one[1])), 0;
    const Id number = b.load(place);
    const Intrinsic kind = one.type == form_.types.address ? Intrinsic::buffer : Intrinsic::object;
    Id chosen = 0;
    for (const Word parameter : candidates) {
      const Id value = b.intrinsic(kind, one.type, {form_.literal(parameter)});
      chosen = chosen == 0
                   ? value
                   : b.select(b.compare(OpIEqual, number, form_.u32(parameter)), value, chosen);
    }
    return chosen;
  }

  Form& form_;
  std::map<Id, std::set<Word>> candidates_;
  std::map<Id, Id> numbers_;
};

}  // namespace

void resolve_chosen_resources(Form& form) { ChosenResources(form).run(); }

}  // namespace plait::shader
