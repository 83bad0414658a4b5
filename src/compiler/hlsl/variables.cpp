// A thread's and a group's variables, and constant tables. Each is a scalar or an array of those.
#include <algorithm>

#include "base/math.hpp"
#include "compiler/hlsl/printer.hpp"

namespace plait::compiler::hlsl {
namespace {

using shader::StorageClass;

// FXC refuses a read of a variable that it does not see written. It does not look into long arrays.
constexpr std::uint64_t kLongestZeroed = 256;

const Type* leaf_of(const Type* type) {
  return type->is_composite() ? leaf_of(type->element) : type;
}

std::uint64_t leaves_in(const Type* type) {
  return type->is_composite() ? saturating_multiply(type->count, leaves_in(type->element)) : 1;
}

// Outside a thread a number of 64 bits is two words, since vkd3d has no wider elements there.
Word parts_of_leaf(const Type* pointer) {
  return pointer->storage != StorageClass::Function && leaf_of(pointer->element)->bits == 64 ? 2
                                                                                             : 1;
}

std::string length_of(const Type* pointer) {
  const std::uint64_t length = leaves_in(pointer->element) * parts_of_leaf(pointer);
  return pointer->element->is_composite() || length != 1 ? text("[{}]", length) : "";
}

std::uint64_t bytes_held(const Type* type) {
  return saturating_multiply(leaves_in(type), leaf_of(type)->bits == 64 ? 8 : 4);
}

}  // namespace

// It holds bits, which no compiler changes.
void Printer::declare_table(Id variable) {
  const Type* array = form_.type_of(variable)->element;
  const bool wide = array->element->bits == 64;
  std::string elements;
  for (const Id element : form_[form_[variable][0]].operands) {
    const std::uint64_t bits = form_[element].bits;
    elements += text("{}u,", shader::word(bits));
    if (wide) elements += text("{}u,", bits >> 32);
  }
  globals_ += text("static const uint x{}[{}] = {{{}}};\n", variable, array->count * (wide ? 2 : 1),
                   elements);
}

bool Printer::holds_bits(Id variable) const {
  const Type* pointer = form_.type_of(variable);
  return pointer->storage == StorageClass::Private || parts_of_leaf(pointer) == 2 ||
         cells_.contains(variable);
}

void Printer::declare_variables(const shader::Function& function) {
  for_each_instruction(form_, function.body, [&](Id, const Instruction& instruction) {
    if (!shader::is_atomic(instruction.op) || is_device_access(form_, instruction)) return;
    const Id root = root_of(form_, instruction[0]);
    if (form_[root].op != Op::OpVariable) lacks("atomics on a texture; use a buffer");
    const Type* scalar = accessed_type(form_, instruction);
    if (form_.type_of(root)->storage != StorageClass::Workgroup || scalar->bits != 32) {
      lacks(text("atomic operation on this variable of {}", to_text(*scalar)));
    }
    cells_.insert(root);
  });
  for (const Id id : variables_in(form_, function.body)) {
    const Instruction& variable = form_[id];
    const Type* held = variable.type->element;
    if (variable.type->storage == StorageClass::Function) {
      const std::string leaf = type(leaf_of(held));
      std::string start;
      if (!variable.operands.empty() && !held->is_composite()) {
        start = " = " + value(variable[0]);
      } else if (!variable.operands.empty() && form_[variable[0]].op == Op::OpConstantComposite) {
        std::vector<std::string> elements;
        for (const Id element : form_[variable[0]].operands) elements.push_back(value(element));
        start = text(" = {{{}}}", comma_separated(elements));
      } else if (!variable.operands.empty() || leaves_in(held) <= kLongestZeroed) {
        start = text(" = ({}{})0", leaf, length_of(variable.type));
      }
      line("{} x{}{}{};", leaf, id, length_of(variable.type), start);
      if (held->is_composite()) {
        program_.local_bytes = saturating_add(program_.local_bytes, bytes_held(held));
      }
    } else if (variable.type->storage == StorageClass::Workgroup) {
      globals_ += text("groupshared {} x{}{};\n", holds_bits(id) ? "uint" : type(leaf_of(held)), id,
                       length_of(variable.type));
      shared_bytes_ = saturating_add(shared_bytes_, bytes_held(held));
    } else if (declared_.insert(id).second) {
      declare_table(id);
    }
  }
}

// Where one lane lies of what the pointer points to, or one of its two words.
std::string Printer::place(Id pointer, Word lane, Word part) {
  const Id root = root_of(form_, pointer);
  if (form_[root].op != Op::OpVariable) lacks("pointer to a variable as a value");
  if (length_of(form_.type_of(root)).empty()) return text("x{}", root);
  const Word parts = parts_of_leaf(form_.type_of(root));
  std::uint64_t known = lane * parts + part;
  std::string unknown;
  for (Id chain = pointer; chain != root; chain = form_[chain][0]) {
    const Instruction& link = form_[chain];
    const Type* level = form_.type_of(link[0])->element;
    for (std::size_t at = 1; at < link.operands.size(); ++at, level = level->element) {
      const std::uint64_t stride = leaves_in(level->element) * parts;
      // Compilers refuse a constant index that is out of range, even in code that never runs.
      if (const auto index = form_.constant_at(link[at])) {
        known += std::min<std::uint64_t>(*index, level->count - 1) * stride;
      } else {
        unknown += u32_value(link[at]) + (stride != 1 ? text(" * {}u + ", stride) : " + ");
      }
    }
  }
  return text("x{}[{}{}u]", root, unknown, known);
}

bool Printer::print_variable_operation(Id id) {
  const Instruction& access = form_[id];
  if (access.op == Op::OpAccessChain) return true;  // It is spelt where it is used.
  if (shader::is_atomic(access.op)) {
    print_atomic(id, {{}, place(access[0], 0, 0)});
    return true;
  }
  if (access.op != Op::OpLoad && access.op != Op::OpStore) return false;
  const Id root = root_of(form_, access[0]);
  const Type* moved = accessed_type(form_, access);
  const Type* scalar = moved->scalar();
  const bool as_bits = holds_bits(root), in_two = parts_of_leaf(form_.type_of(root)) == 2;
  std::vector<std::string> lanes;
  for (Word lane = 0; lane < moved->lanes(); ++lane) {
    const std::string first = place(access[0], lane, 0), second = place(access[0], lane, 1);
    if (access.op == Op::OpLoad) {
      const std::string held = in_two ? text("plait_join({}, {})", first, second) : first;
      lanes.push_back(as_bits ? from_bits(scalar, held) : held);
      continue;
    }
    std::string given = lane_of(moved, value(access[1]), lane);
    if (as_bits) given = to_bits(scalar, given);
    line("{} = {};", first, in_two ? text("uint({})", given) : given);
    if (in_two) line("{} = uint({} >> 32);", second, given);
  }
  if (lanes.size() == 1) define(id, lanes[0]);
  if (lanes.size() > 1) define(id, text("{}({})", type(moved), comma_separated(lanes)));
  return true;
}

}  // namespace plait::compiler::hlsl
