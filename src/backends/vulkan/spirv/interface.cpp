#include "backends/vulkan/spirv/interface.hpp"

#include <algorithm>
#include <array>
#include <unordered_map>
#include <unordered_set>

#include <plait/hal/kernel.hpp>

#include "base/error.hpp"
#include "base/math.hpp"

namespace plait::vulkan::spirv {
namespace {

/// The global variables that the functions below an entry point touch.
struct Usage {
  std::unordered_set<Id> used, written;
};

bool may_write(const Instruction& instruction, std::size_t position) {
  switch (instruction.op) {
    case Op::OpLoad:
    case Op::OpAtomicLoad:
    case Op::OpArrayLength:
    case Op::OpCooperativeMatrixLoadKHR:
      return false;
    case Op::OpCopyMemory:
      return position == 0;
    default:  // A store, an atomic, or a pointer that leaves our sight.
      return true;
  }
}

Usage find_usage(const Module& module, Id entry) {
  std::unordered_map<Id, const Instructions*> unvisited;
  for (const Instructions& function : module.functions) unvisited[function.at(0)[1]] = &function;
  std::unordered_map<Id, Id> roots;
  for (const Instruction& global : module.globals) {
    if (global.op == Op::OpVariable) roots[global[1]] = global[1];
  }
  Usage usage;
  for (std::vector<Id> pending = {entry}; !pending.empty();) {
    const auto function = unvisited.extract(pending.back());
    pending.pop_back();
    if (function.empty()) continue;
    for (const Instruction& instruction : *function.mapped()) {
      if (instruction.op == Op::OpFunctionCall) pending.push_back(instruction[2]);
      for (const std::size_t position : instruction.pointer_positions()) {
        const auto found = roots.find(instruction[position]);
        if (found == roots.end()) continue;
        const Id root = found->second;
        usage.used.insert(root);
        if (instruction.is_access_chain() || instruction.op == Op::OpCopyObject) {
          roots[instruction[1]] = root;
        } else if (may_write(instruction, position)) {
          usage.written.insert(root);
        }
      }
    }
  }
  return usage;
}

/// One element of a buffer, or a value, as the code has it.
struct Element {
  DType dtype;
  std::uint64_t bytes;
  bool padded;  ///< `bytes` is a stride, and so includes the padding at a struct's end.

  bool fits(const Parameter& parameter) const {
    if (parameter.dtype == DType::opaque) {
      const bool may_grow = !padded && dtype == DType::opaque;
      return parameter.size >= bytes && parameter.size <= (may_grow ? round_up(bytes, 16) : bytes);
    }
    const bool stands_in = (parameter.dtype == DType::boolean && dtype == DType::u8) ||
                           (parameter.dtype == DType::bf16 && dtype == DType::u16);
    return (dtype == parameter.dtype || stands_in) && bytes == parameter.size;
  }
};

class Matcher {
 public:
  Matcher(Module& module, const hal::Artifact& artifact)
      : module_(module), artifact_(artifact), signature_(artifact.signature) {
    for (std::size_t index = 0; index < signature_.parameters.size(); ++index) {
      (signature_.parameters[index].access ? buffers_ : values_).push_back(index);
    }
  }

  Interface match() {
    find_entry_point();
    if (result_.stage() == spv::ExecutionModel::GLCompute) match_group_size();
    usage_ = find_usage(module_, result_.entry_point[1]);
    for (const Instruction& global : module_.globals) {
      if (global.op == Op::OpVariable) classify(global);
    }
    if (!artifact_.generated) {
      for (std::size_t binding = 0; binding < buffers_.size(); ++binding) match_buffer(binding);
      match_values();
    }
    return std::move(result_);
  }

 private:
  template <class... Args>
  [[noreturn]] void refuse(fmt::format_string<Args...> format, Args&&... args) const {
    fail(Errc::invalid_argument, "kernel '{}': its SPIR-V {}", artifact_.name,
         text(format, std::forward<Args>(args)...));
  }

  void find_entry_point() {
    std::string names;
    for (const Instruction& entry : module_.entry_points) {
      if (!artifact_.generated && entry[0] != word(spv::ExecutionModel::GLCompute)) continue;
      // GLSL calls every entry point "main", so that one answers to any name.
      const std::string name = entry.string_at(2);
      if (name == artifact_.entry || (name == "main" && module_.entry_points.size() == 1)) {
        result_.entry_point = entry;
        return;
      }
      names += text("{}'{}'", names.empty() ? "" : ", ", name);
    }
    refuse("has no compute entry point '{}'; it has {}", artifact_.entry,
           names.empty() ? "none" : names);
  }

  std::array<Word, 3> specialise(const Instruction& constants) {
    std::array<Word, 3> size = {};
    for (std::size_t axis = 0; axis < 3; ++axis) {
      const auto number = module_.decoration(constants[2 + axis], Decoration::SpecId);
      if (!number) continue;
      // Several constants may have one number, as gl_WorkGroupSize.x and the local size do.
      for (Instruction& global : module_.globals) {
        if (global.op != Op::OpSpecConstant) continue;
        if (module_.decoration(global[1], Decoration::SpecId) != number) continue;
        global.operands.at(2) = signature_.group_size[axis];
      }
    }
    for (std::size_t axis = 0; axis < 3; ++axis) {
      size[axis] = module_.value_of(constants[2 + axis]).value_or(0);
    }
    return size;
  }

  void match_group_size() {
    std::array<Word, 3> size = {};
    for (const Instruction& mode : module_.execution_modes) {
      if (mode[0] != result_.entry_point[1]) continue;
      if (mode[1] == word(spv::ExecutionMode::LocalSize)) size = {mode[2], mode[3], mode[4]};
      if (mode[1] == word(spv::ExecutionMode::LocalSizeId)) size = specialise(mode);
    }
    for (const Instruction& note : module_.annotations) {
      if (note.op == Op::OpDecorate && note[1] == word(Decoration::BuiltIn) &&
          note[2] == word(spv::BuiltIn::WorkgroupSize)) {
        size = specialise(module_.at(note[0]));
      }
    }
    const auto& declared = signature_.group_size;
    if (size != declared) {
      refuse("has a group size of {} x {} x {}, but {} x {} x {} is declared", size[0], size[1],
             size[2], declared[0], declared[1], declared[2]);
    }
  }

  void classify(const Instruction& variable) {
    const Id id = variable[1];
    const Id type = module_.pointee(variable[0]);
    const auto storage = static_cast<StorageClass>(variable[2]);
    const bool used = usage_.used.contains(id);
    const Word set = module_.decoration(id, Decoration::DescriptorSet).value_or(0);
    const Word binding = module_.decoration(id, Decoration::Binding).value_or(0);
    if (storage == StorageClass::Workgroup && used) {
      result_.shared_bytes = saturating_add(result_.shared_bytes, module_.bytes(type));
    }
    if (storage == StorageClass::UniformConstant && artifact_.generated) {
      result_.uses_descriptors = true;
    } else if (storage == StorageClass::UniformConstant && used) {
      refuse("uses an image or a sampler at binding {}; a kernel takes buffers and values",
             binding);
    }
    if (storage != StorageClass::StorageBuffer && storage != StorageClass::Uniform &&
        storage != StorageClass::PushConstant) {
      return;
    }

    Resource resource = {.variable = id, .block = type};
    const bool is_block = module_.at(type).op == Op::OpTypeStruct;
    const bool is_buffer = storage == StorageClass::StorageBuffer ||
                           module_.decoration(type, Decoration::BufferBlock).has_value();
    if (!used && (!is_block || module_.entry_points.size() > 1)) {
      resource.kind = Resource::Kind::unused;
    } else if (!is_block) {
      refuse("has an array of blocks at binding {}; give each buffer a binding", binding);
    } else if (is_buffer && set == 0 && binding < buffers_.size()) {
      resource.kind = Resource::Kind::buffer;
      resource.parameter = buffers_[binding];
      resource.written = usage_.written.contains(id) && !is_read_only(resource);
    } else if (!is_buffer) {
      resource.kind = Resource::Kind::values;
    } else if (used) {
      refuse(
          "uses binding {} of set {}, but {} buffers are declared, which take set 0 from binding 0",
          binding, set, buffers_.size());
    }
    result_.resources.push_back(resource);
  }

  bool is_read_only(const Resource& buffer) const {
    if (module_.decoration(buffer.variable, Decoration::NonWritable)) return true;
    for (Word member = 0; member < module_.member_count(buffer.block); ++member) {
      if (!module_.decoration(buffer.block, member, Decoration::NonWritable)) return false;
    }
    return true;
  }

  Element element_of(Id block) const {
    if (module_.member_count(block) != 1) return {DType::opaque, module_.bytes(block), false};
    const Id member = module_.at(block)[1];
    if (const auto stride = module_.decoration(member, Decoration::ArrayStride)) {
      return {scalar_of(module_, module_.at(member)[1]), *stride, true};
    }
    return {scalar_of(module_, member), module_.member_bytes(block, 0), false};
  }

  // A binding may be declared several times, with different types. One of them must fit.
  void match_buffer(std::size_t binding) const {
    const Parameter& parameter = signature_.parameters[buffers_[binding]];
    bool fits = parameter.dtype == DType::opaque && parameter.size == 1;
    std::optional<Element> element;
    for (const Resource& resource : result_.resources) {
      if (resource.kind != Resource::Kind::buffer || resource.parameter != buffers_[binding]) {
        continue;
      }
      if (resource.written && parameter.access == Access::read) {
        refuse("writes binding {}, but parameter '{}' is declared as only read", binding,
               parameter.name);
      }
      element = element_of(resource.block);
      fits = fits || element->fits(parameter);
    }
    if (!element) {
      refuse("has no storage buffer at binding {} of set 0, for parameter '{}'", binding,
             parameter.name);
    }
    if (!fits) refuse_type(parameter, *element);
  }

  [[noreturn]] void refuse_type(const Parameter& parameter, const Element& found) const {
    refuse("has {} ({} bytes) for parameter '{}', but {} ({} bytes) is declared",
           to_string(found.dtype), found.bytes, parameter.name, to_string(parameter.dtype),
           parameter.size);
  }

  void match_values() {
    Id block = 0;
    for (Resource& resource : result_.resources) {
      if (resource.kind != Resource::Kind::values) continue;
      const bool used = usage_.used.contains(resource.variable);
      if (!used && (values_.empty() || block != 0)) {
        resource.kind = Resource::Kind::unused;
        continue;
      }
      if (block != 0) refuse("has several push-constant or uniform blocks; put the values in one");
      block = resource.block;
    }
    const Word members = block == 0 ? 0 : module_.member_count(block);
    const bool takes_extent = !signature_.whole_groups && members == values_.size() + 1 &&
                              scalar_of(module_, module_.at(block)[members]) == DType::u32 &&
                              module_.member_bytes(block, members - 1) == 12;
    if (members != values_.size() && !takes_extent) {
      refuse("takes {} values as push constants or uniforms, but {} are declared", members,
             values_.size());
    }
    for (Word member = 0; member < values_.size(); ++member) {
      const Parameter& parameter = signature_.parameters[values_[member]];
      const Id type = module_.at(block)[1 + member];
      const Element value = {scalar_of(module_, type), module_.member_bytes(block, member), false};
      if (!value.fits(parameter) || parameter.size % module_.scalar_alignment(type) != 0) {
        refuse_type(parameter, value);
      }
    }
    for (Instruction& note : module_.annotations) {
      if (note.op != Op::OpMemberDecorate || note[0] != block) continue;
      if (note[2] != word(Decoration::Offset)) continue;
      note.operands.at(3) = note[1] < values_.size()
                                ? signature_.placements[values_[note[1]]].offset
                                : offsetof(hal::GridHeader, threads);
    }
  }

  Module& module_;
  const hal::Artifact& artifact_;
  const hal::Signature& signature_;
  std::vector<std::size_t> buffers_, values_;  ///< Indices of parameters.
  Usage usage_;
  Interface result_;
};

}  // namespace

DType scalar_of(const Module& module, Id type) {
  const Instruction& declared = module.at(type);
  auto by_width = [&](DType w8, DType w16, DType w32, DType w64) {
    if (declared[1] <= 16) return declared[1] == 8 ? w8 : w16;
    return declared[1] == 32 ? w32 : w64;
  };
  switch (declared.op) {
    case Op::OpTypeInt:
      if (declared[2] != 0) return by_width(DType::i8, DType::i16, DType::i32, DType::i64);
      return by_width(DType::u8, DType::u16, DType::u32, DType::u64);
    case Op::OpTypeFloat:
      if (declared.operands.size() > 2) return declared[1] == 16 ? DType::bf16 : DType::opaque;
      return by_width(DType::opaque, DType::f16, DType::f32, DType::f64);
    case Op::OpTypeVector:
    case Op::OpTypeMatrix:
    case Op::OpTypeArray:
      return scalar_of(module, declared[1]);
    default:
      return DType::opaque;
  }
}

std::optional<Tail> tail_of(const Module& module, Id block) {
  const Word members = module.member_count(block);
  if (members == 0) return {};
  const Instruction& last = module.at(module.at(block)[members]);
  if (last.op != Op::OpTypeRuntimeArray) return {};
  return Tail{members - 1, module.decoration(block, members - 1, Decoration::Offset).value_or(0),
              module.decoration(last[0], Decoration::ArrayStride).value_or(0), last[1]};
}

Interface match_interface(Module& module, const hal::Artifact& artifact) {
  return Matcher(module, artifact).match();
}

}  // namespace plait::vulkan::spirv
