#include "compiler/wgsl/variables.hpp"

#include <algorithm>

namespace plait::compiler::wgsl_text {

using shader::StorageClass;

Variables::Variables(Code& code) : code_(code), form_(code.form) {
  for_each_instruction(form_, [&](Id, const Instruction& instruction) {
    if (!shader::is_atomic(instruction.op)) return;
    const Instruction& root = form_[root_of(form_, instruction[0])];
    if (root.op != Op::OpVariable) return;
    const Type* type = accessed_type(form_, instruction);
    if (root.type->storage != StorageClass::Workgroup || type->bits < 32) {
      lacks(text("atomic operation on this variable of {}", to_text(*type)));
    }
    cells_[root_of(form_, instruction[0])].admit(instruction.op, type);
  });
}

std::string Variables::atomic_type(const Type* type, const Cell& cell) const {
  if (type->is_scalar()) return cell.type();
  return text("array<{}, {}>", atomic_type(type->element, cell), type->count);
}

// It holds bits, since WGSL has no constant for an infinity or a NaN.
void Variables::declare_table(Id variable) {
  const Type* array = form_.type_of(variable)->element;
  const Word bits = array->element->bits;
  std::string elements;
  for (const Id element : form_[form_[variable][0]].operands) {
    elements += integer_literal(bits, form_[element].bits) + ",";
  }
  code_.add_global(text("var<private> x{} = array<{}, {}>({});", variable, integer_name(bits),
                        array->count, elements));
}

void Variables::declare(const shader::Function& function) {
  for (const Id id : variables_in(form_, function.body)) {
    const Instruction& variable = form_[id];
    const Type* type = variable.type->element;
    if (variable.type->storage == StorageClass::Function) {
      code_.line("var x{}: {}{};", id, code_.type(type),
                 variable.operands.empty() ? "" : " = " + code_.value(variable[0]));
    } else if (variable.type->storage == StorageClass::Workgroup) {
      const auto cell = cells_.find(id);
      code_.add_global(
          text("var<workgroup> x{}: {};", id,
               cell != cells_.end() ? atomic_type(type, cell->second) : code_.type(type)));
    } else if (globals_.insert(id).second) {
      declare_table(id);
    }
  }
}

std::string Variables::place(Id pointer) {
  const Instruction& instruction = form_[pointer];
  if (instruction.op == Op::OpVariable) return text("x{}", pointer);
  if (instruction.op != Op::OpAccessChain) lacks("pointer to a variable as a value");
  std::string path = place(instruction[0]);
  const Type* type = form_.type_of(instruction[0])->element;
  for (std::size_t at = 1; at < instruction.operands.size(); ++at, type = type->element) {
    // WGSL refuses a constant index that is out of range, even in code that never runs.
    const auto known = form_.constant_at(instruction[at]);
    path += known ? text("[{}]", std::min<std::uint64_t>(*known, type->count - 1))
                  : text("[{}]", code_.u32_value(instruction[at]));
  }
  return path;
}

void Variables::print_cell_access(Id id, const Cell& cell) {
  const Instruction& access = form_[id];
  const Type* type = accessed_type(form_, access);
  const bool loads = access.op == Op::OpLoad || access.op == Op::OpAtomicLoad;
  if (!loads && access.type != nullptr) return print_atomic(code_, id, cell, place(access[0]));
  std::string lanes;
  for (Word lane = 0; lane < type->lanes(); ++lane) {
    const std::string index = type->is_scalar() ? "" : text("[{}]", lane);
    const std::string target = place(access[0]) + index;
    if (loads) {
      lanes += code_.from_bits(type->scalar(), cell.unwrap(text("atomicLoad(&{})", target))) + ",";
    } else {
      const std::string value = code_.value(access.operands.back()) + index;
      code_.line("atomicStore(&{}, {});", target, cell.wrap(code_.to_bits(type->scalar(), value)));
    }
  }
  if (loads) code_.define(id, text("{}({})", code_.type(type), lanes));
}

bool Variables::print(Id id) {
  const Instruction& instruction = form_[id];
  const Op op = instruction.op;
  if (op == Op::OpAccessChain) return true;  // It is spelt where it is used.
  if (op != Op::OpLoad && op != Op::OpStore && !shader::is_atomic(op)) return false;
  const Id root = root_of(form_, instruction[0]);
  if (const auto cell = cells_.find(root); cell != cells_.end()) {
    print_cell_access(id, cell->second);
  } else if (op == Op::OpStore) {
    code_.line("{} = {};", place(instruction[0]), code_.value(instruction[1]));
  } else if (globals_.contains(root)) {
    code_.define(id, code_.from_bits(instruction.type, place(instruction[0])));
  } else {
    code_.define(id, place(instruction[0]));
  }
  return true;
}

}  // namespace plait::compiler::wgsl_text
