// A local array that is indexed at run time has to lie in memory, which is slow on a GPU. Slang
// makes one of every constant or parameter that is indexed so.
#include <algorithm>
#include <unordered_map>

#include "shader/builder.hpp"
#include "shader/passes/simplify.hpp"

namespace plait::shader {
namespace {

using enum spv::Op;

struct LocalArray {
  bool escapes = false;          ///< Something other than a load or a store has a pointer into it.
  bool loads_anywhere = false;   ///< A load's index is not constant.
  bool stores_anywhere = false;  ///< Likewise.
  bool changes = false;          ///< An element gets different values.
  std::map<std::uint64_t, Id> stored = {};

  std::map<std::uint64_t, Id> scalars = {};
  Id table = 0;
  Word parameter = 0, offset = 0, stride = 0;  ///< Of the arguments that it is a copy of.
};

class LocalArrays {
 public:
  explicit LocalArrays(Form& form) : form_(form) {}

  bool run(Function& function) {
    for_each_instruction(form_, function.body, [&](Id, const Instruction& one) { note(one); });
    std::erase_if(arrays_, [&](auto& entry) { return !choose(entry.first, arrays_[entry.first]); });
    if (arrays_.empty()) return false;
    rewrite(form_, function,
            [&](Builder& builder, Id id, Instruction& one) { return visit(builder, id, one); });
    return true;
  }

 private:
  Id array_of(Id pointer) const {
    const Id root = root_of(form_, pointer);
    const Instruction& made = form_[root];
    const bool local = made.op == OpVariable && made.type->storage == StorageClass::Function;
    return local && made.type->element->kind == Type::Kind::array ? root : 0;
  }

  void note(const Instruction& one) {
    for (std::size_t at = 0; at < one.operands.size() && one.op != OpAccessChain; ++at) {
      const Id variable = array_of(one[at]);
      if (variable == 0) continue;
      LocalArray& array = arrays_[variable];
      const Instruction& chain = form_[one[at]];
      if (at != 0 || (one.op != OpLoad && one.op != OpStore) || chain.operands.size() != 2 ||
          chain[0] != variable) {
        array.escapes = true;
      } else if (const auto index = form_.constant_at(chain[1]); !index) {
        (one.op == OpLoad ? array.loads_anywhere : array.stores_anywhere) = true;
      } else if (one.op == OpStore) {
        array.changes |= array.stored.try_emplace(*index, one[1]).first->second != one[1];
      }
    }
  }

  std::optional<std::uint64_t> argument_offset(Id value, Word parameter) const {
    const Instruction& made = form_[value];
    const bool fits = made.is(Intrinsic::argument) && form_.literal_at(made[0]) == parameter;
    return fits ? form_.constant_at(made[1]) : std::nullopt;
  }

  bool choose(Id variable, LocalArray& array) {
    if (array.escapes || array.stores_anywhere) return false;
    if (!array.loads_anywhere) return true;
    const Type* type = form_.type_of(variable)->element;
    if (array.changes || array.stored.size() != type->count ||
        array.stored.rbegin()->first >= type->count) {
      return false;
    }
    Ids values;
    for (const auto& [index, value] : array.stored) values.push_back(value);
    if (type->element->is_scalar() && std::all_of(values.begin(), values.end(), [&](Id id) {
          return form_[id].op == OpConstant;
        })) {
      array.table = form_.variable(type, StorageClass::Private);
      form_[array.table].operands = {
          form_.add({.op = OpConstantComposite, .type = type, .operands = values})};
      return true;
    }
    if (!form_[values[0]].is(Intrinsic::argument)) return false;
    array.parameter = form_.literal_at(form_[values[0]][0]);
    array.offset = word(argument_offset(values[0], array.parameter).value_or(0));
    array.stride = word(argument_offset(values.at(1), array.parameter).value_or(0)) - array.offset;
    for (Word index = 0; index < type->count; ++index) {
      if (argument_offset(values[index], array.parameter) != array.offset + index * array.stride)
        return false;
    }
    return true;
  }

  Id visit(Builder& builder, Id id, Instruction& one) {
    const auto found = arrays_.find(one.op == OpLoad || one.op == OpStore ? array_of(one[0]) : 0);
    if (found == arrays_.end()) return id;
    LocalArray& array = found->second;
    const Id index = form_[one[0]][1];
    if (!array.loads_anywhere) {
      Id& scalar = array.scalars[*form_.constant_at(index)];
      if (scalar == 0) scalar = form_.variable(form_.type_of(one[0])->element);
      one.operands[0] = scalar;
      return id;
    }
    if (one.op == OpStore) return 0;
    if (array.table != 0) return builder.load(builder.chain(array.table, index));
    const Id bytes = builder.binary(OpIMul, index, form_.u32(array.stride));
    return builder.intrinsic(
        Intrinsic::argument, one.type,
        {form_.literal(array.parameter), builder.binary(OpIAdd, bytes, form_.u32(array.offset))});
  }

  Form& form_;
  std::map<Id, LocalArray> arrays_;
};

}  // namespace

bool replace_local_arrays(Form& form, Function& function) {
  return LocalArrays(form).run(function);
}

}  // namespace plait::shader
