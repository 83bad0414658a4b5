#include "backends/vulkan/spirv/atomics.hpp"

#include <algorithm>
#include <array>
#include <map>
#include <set>
#include <unordered_map>
#include <utility>

#include "backends/vulkan/spirv/emitter.hpp"

namespace plait::vulkan::spirv {
namespace {

using shader::spirv::joined;

bool is_float_atomic(Op op) {
  return op == Op::OpAtomicFAddEXT || op == Op::OpAtomicFMinEXT || op == Op::OpAtomicFMaxEXT;
}

class AtomicReplacer {
 public:
  AtomicReplacer(Module& module, const HasAtomic& offered) : module_(module), offered_(offered) {}

  std::optional<Atomic> run() {
    index_pointers();
    std::set<Id> variables;
    for (const Instructions& function : module_.functions) {
      for (const Instruction& one : function) {
        const auto atomic = describe(one);
        if (!atomic || offered_(*atomic)) continue;
        const bool swaps = atomic->bits >= 32 &&
                           offered_({Op::OpAtomicCompareExchange, atomic->bits, atomic->shared});
        if (!is_float_atomic(one.op) || !swaps) return atomic;
        if (!atomic->shared) continue;
        const Id variable = root_of(one[2]);
        if (!variables.contains(variable) && !can_hold_integers(variable)) return atomic;
        variables.insert(variable);
      }
    }
    for (const Id variable : variables) hold_integers(variable);
    for (Instructions& function : module_.functions) function = rewrite(std::move(function));
    module_.functions.insert(module_.functions.end(), helpers_.begin(), helpers_.end());
    drop_unused_capabilities();
    return {};
  }

 private:
  void index_pointers() {
    const auto take = [&](const Instructions& list) {
      for (const Instruction& one : list) {
        if (one.type() != 0 && module_.at(one.type()).op == Op::OpTypePointer) {
          pointers_[one.result()] = one;
        }
      }
    };
    take(module_.globals);
    for (const Instructions& function : module_.functions) take(function);
  }

  /// Nothing for what is no atomic, or one that every device has.
  std::optional<Atomic> describe(const Instruction& one) const {
    const bool on_integers = one.op >= Op::OpAtomicLoad && one.op <= Op::OpAtomicXor;
    if (!on_integers && !is_float_atomic(one.op)) return {};
    const Instruction& pointer = module_.at(pointers_.at(one[one.pointer_positions()[0]])[0]);
    const Word bits = module_.at(pointer[2])[1];
    if ((on_integers && bits == 32) || pointer[1] == word(StorageClass::Image)) return {};
    return Atomic{one.op, bits, pointer[1] == word(StorageClass::Workgroup)};
  }

  Id root_of(Id pointer) const {
    const auto found = pointers_.find(pointer);
    return found != pointers_.end() && found->second.is_access_chain() ? found->second[2] : pointer;
  }

  /// The same shape with unsigned integers, or zero.
  Id integer_twin(Id type) {
    const Instruction declared = module_.at(type);
    if (declared.op == Op::OpTypeFloat)
      return module_.declare_type(Op::OpTypeInt, {declared[1], 0});
    if (declared.op != Op::OpTypeVector && declared.op != Op::OpTypeArray) return 0;
    const Id element = integer_twin(declared[1]);
    if (element == 0) return 0;
    if (declared.op == Op::OpTypeVector) {
      return module_.declare_type(declared.op, {element, declared[2]});
    }
    const Id array = module_.fresh_id();  // An equal one may have a layout.
    module_.add_global({declared.op, {array, element, declared[2]}});
    return array;
  }

  // Only integers can be swapped, and group memory cannot be seen as another type.
  bool can_hold_integers(Id variable) {
    const Instruction& declared = pointers_.at(variable);
    if (declared.op != Op::OpVariable || declared.operands.size() > 3 ||
        integer_twin(module_.pointee(declared[0])) == 0) {
      return false;
    }
    for (const Instructions& function : module_.functions) {
      for (const Instruction& one : function) {
        for (const std::size_t position : one.pointer_positions()) {
          const Id pointer = one[position];
          if (root_of(pointer) != variable || (one.is_access_chain() && pointer == variable))
            continue;
          const bool whole = module_.at(pointee_of(pointer)).op == Op::OpTypeArray;
          if (whole || !(reads_value(one.op) || stores_value(one.op))) return false;
        }
      }
    }
    return true;
  }

  static bool reads_value(Op op) {
    return op == Op::OpLoad || op == Op::OpAtomicLoad || op == Op::OpAtomicExchange ||
           is_float_atomic(op);
  }
  static bool stores_value(Op op) { return op == Op::OpStore || op == Op::OpAtomicStore; }

  Id pointee_of(Id pointer) const { return module_.pointee(pointers_.at(pointer)[0]); }

  Id twin_pointer(Id pointer) {
    return module_.declare_pointer(StorageClass::Workgroup, integer_twin(pointee_of(pointer)));
  }

  void hold_integers(Id variable) {
    module_.add_global(
        {Op::OpVariable, {twin_pointer(variable), variable, word(StorageClass::Workgroup)}});
    retyped_.insert(variable);
  }

  Instructions rewrite(Instructions function) {
    Emitter out(module_);
    for (Instruction& one : function) {
      const auto positions = one.pointer_positions();
      const bool retyped = !positions.empty() && retyped_.contains(root_of(one[positions[0]]));
      if (is_float_atomic(one.op)) {
        const auto atomic = describe(one);
        if (retyped || (atomic && !offered_(*atomic))) one = call_loop(out, one, retyped);
      } else if (retyped && one.is_access_chain()) {
        one.operands[0] = twin_pointer(one[1]);
      } else if (retyped) {
        const Id twin = integer_twin(pointee_of(one[positions[0]]));
        if (one.op != Op::OpLoad && one.op != Op::OpAtomicLoad) {
          Id& stored = one.op == Op::OpStore ? one.operands.at(1) : one.operands.back();
          stored = out.value(Op::OpBitcast, twin, {stored});
        }
        if (reads_value(one.op)) {
          const Id bits = out.value(one.op, twin, {one.operands.begin() + 2, one.operands.end()});
          one = {Op::OpBitcast, {one[0], one[1], bits}};
        }
      }
      out.code.push_back(std::move(one));
    }
    return std::move(out.code);
  }

  // The loop is a function, so that no block has to be split. A pointer to group memory cannot be
  // passed, so its indices are.
  Instruction call_loop(Emitter& out, const Instruction& atomic, bool shared) {
    const Id pointer = atomic[2], real = atomic[0];
    Words arguments = {atomic[5]}, types = {real};
    if (!shared) {
      arguments.push_back(out.value(Op::OpConvertPtrToU, out.u64, {pointer}));
      types.push_back(out.u64);
    } else if (const Instruction& chain = pointers_.at(pointer); chain.is_access_chain()) {
      for (const Id index : std::span(chain.operands).subspan(3)) {
        arguments.push_back(index);
        types.push_back(module_.type_of(index));
      }
    }
    const Id variable = shared ? root_of(pointer) : 0;
    Id& helper = made_[joined({word(atomic.op), variable, atomic[3], atomic[4]}, types)];
    if (helper == 0) helper = write_loop(atomic, variable, types);
    return {Op::OpFunctionCall, joined({real, atomic[1], helper}, arguments)};
  }

  Id write_loop(const Instruction& atomic, Id variable, const Words& types) {
    Emitter out(module_);
    const Id real = types[0], bits = integer_twin(real), relaxed = out.constant32(0);
    if (module_.at(bits)[1] == 64) module_.capabilities.push_back(spv::Capability::Int64Atomics);
    const Id function = out.value(
        Op::OpFunction, real, {0, module_.declare_type(Op::OpTypeFunction, joined({real}, types))});
    Words place;
    for (const Id type : types) place.push_back(out.value(Op::OpFunctionParameter, type, {}));
    const Id operand = std::exchange(place[0], variable);
    const Id start = module_.fresh_id(), loop = module_.fresh_id(), end = module_.fresh_id();
    out.statement(Op::OpLabel, {start});
    const Id pointer =
        variable != 0
            ? out.value(Op::OpAccessChain, module_.declare_pointer(StorageClass::Workgroup, bits),
                        place)
            : out.value(Op::OpConvertUToPtr,
                        module_.declare_pointer(StorageClass::PhysicalStorageBuffer, bits),
                        {place[1]});
    const Id first = out.value(Op::OpAtomicLoad, bits, {pointer, atomic[3], relaxed});
    out.statement(Op::OpBranch, {loop});

    out.statement(Op::OpLabel, {loop});
    const Id found = module_.fresh_id();
    const Id expected = out.value(Op::OpPhi, bits, {first, start, found, loop});
    const Id old = out.value(Op::OpBitcast, real, {expected});
    const Id wanted = out.value(Op::OpBitcast, bits, {combine(out, atomic, old, operand)});
    out.statement(Op::OpAtomicCompareExchange,
                  {bits, found, pointer, atomic[3], atomic[4], relaxed, wanted, expected});
    const Id swapped = out.value(Op::OpIEqual, out.boolean, {found, expected});
    out.statement(Op::OpLoopMerge, {end, loop, 0});
    out.statement(Op::OpBranchConditional, {swapped, end, loop});

    out.statement(Op::OpLabel, {end});
    out.statement(Op::OpReturnValue, {old});
    out.statement(Op::OpFunctionEnd, {});
    helpers_.push_back(std::move(out.code));
    return function;
  }

  Id combine(Emitter& out, const Instruction& atomic, Id old, Id operand) {
    if (atomic.op == Op::OpAtomicFAddEXT) {
      const Id sum = out.value(Op::OpFAdd, atomic[0], {old, operand});
      module_.decorate(sum, Decoration::NoContraction);
      return sum;
    }
    const Op beats = atomic.op == Op::OpAtomicFMinEXT ? Op::OpFOrdLessThan : Op::OpFOrdGreaterThan;
    const Id replaces = out.value(Op::OpLogicalOr, out.boolean,
                                  {out.value(beats, out.boolean, {operand, old}),
                                   out.value(Op::OpIsNan, out.boolean, {old})});
    return out.value(Op::OpSelect, atomic[0], {replaces, operand, old});
  }

  void drop_unused_capabilities() {
    using enum spv::Capability;
    std::set<std::pair<bool, Word>> left;  // Whether it adds, and the width.
    for (const Instructions& function : module_.functions) {
      for (const Instruction& one : function) {
        if (is_float_atomic(one.op))
          left.emplace(one.op == Op::OpAtomicFAddEXT, module_.at(one[0])[1]);
      }
    }
    const auto drop = [&](bool adds, std::array<spv::Capability, 3> by_width, const char* name) {
      bool needed = false;
      for (Word width = 0; width < 3; ++width) {
        const bool used = left.contains({adds, 16U << width});
        if (!used) std::erase(module_.capabilities, by_width[width]);
        needed = needed || used;
      }
      if (!needed) std::erase(module_.extensions, name);
    };
    drop(true, {AtomicFloat16AddEXT, AtomicFloat32AddEXT, AtomicFloat64AddEXT},
         "SPV_EXT_shader_atomic_float_add");
    drop(false, {AtomicFloat16MinMaxEXT, AtomicFloat32MinMaxEXT, AtomicFloat64MinMaxEXT},
         "SPV_EXT_shader_atomic_float_min_max");
  }

  Module& module_;
  const HasAtomic& offered_;
  std::unordered_map<Id, Instruction> pointers_;  ///< As they were before any was retyped.
  std::set<Id> retyped_;
  std::map<Words, Id> made_;
  std::vector<Instructions> helpers_;
};

}  // namespace

std::optional<Atomic> replace_missing_atomics(Module& module, const HasAtomic& offered) {
  using enum spv::Capability;
  const auto is_optional = [](spv::Capability one) {
    return one == Int64Atomics || one == AtomicFloat16AddEXT || one == AtomicFloat32AddEXT ||
           one == AtomicFloat64AddEXT || one == AtomicFloat16MinMaxEXT ||
           one == AtomicFloat32MinMaxEXT || one == AtomicFloat64MinMaxEXT;
  };
  if (std::none_of(module.capabilities.begin(), module.capabilities.end(), is_optional)) return {};
  return AtomicReplacer(module, offered).run();
}

}  // namespace plait::vulkan::spirv
