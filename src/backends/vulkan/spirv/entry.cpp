#include "backends/vulkan/spirv/entry.hpp"

#include <algorithm>
#include <cstddef>

#include "backends/vulkan/spirv/emitter.hpp"

namespace plait::vulkan::spirv {
namespace {

using spv::BuiltIn;

struct Field {
  Id type;
  std::size_t offset;
};

class EntryWriter : Emitter {
 public:
  EntryWriter(Module& module, const hal::Artifact& artifact, const Inputs& inputs)
      : Emitter(module),
        module_(module),
        artifact_(artifact),
        inputs_(inputs),
        uvec3_(module.declare_type(Op::OpTypeVector, {u32, 3})),
        bvec3_(module.declare_type(Op::OpTypeVector, {boolean, 3})) {}

  void write(const Instruction& old_entry) {
    const Id nothing = module_.declare_type(Op::OpTypeVoid, {});
    const Id function =
        value(Op::OpFunction, nothing, {0, module_.declare_type(Op::OpTypeFunction, {nothing})});
    statement(Op::OpLabel, {module_.fresh_id()});
    const auto stage = static_cast<spv::ExecutionModel>(old_entry[0]);
    if (stage == spv::ExecutionModel::GLCompute) {
      call_if_in_grid(nothing, old_entry[1]);
    } else {
      find_stage_block(stage);
      value(Op::OpFunctionCall, nothing, {old_entry[1]});
    }
    statement(Op::OpReturn, {});
    statement(Op::OpFunctionEnd, {});
    module_.functions.push_back(std::move(code));
    replace_entry_point(old_entry, function);
  }

 private:
  void call_if_in_grid(Id nothing, Id kernel) {
    read_launch();
    read_block();
    hide_zero(spv::ExecutionModel::GLCompute, block_);
    const Id runs = place_thread();
    const Id call = module_.fresh_id();
    const Id end = module_.fresh_id();
    statement(Op::OpSelectionMerge, {end, 0});
    statement(Op::OpBranchConditional, {runs, call, end});
    statement(Op::OpLabel, {call});
    value(Op::OpFunctionCall, nothing, {kernel});
    statement(Op::OpBranch, {end});
    statement(Op::OpLabel, {end});
  }

  void find_stage_block(spv::ExecutionModel stage) {
    const Words launch = read_fields(
        {{u64, offsetof(LaunchConstants, block)}, {u32, offsetof(LaunchConstants, stride)}});
    hide_zero(stage, launch[0]);
    if (!inputs_.layer_location) return set(inputs_.block, launch[0]);

    const bool vertex = stage == spv::ExecutionModel::Vertex;
    const Id varying = variable(vertex ? StorageClass::Output : StorageClass::Input, u32);
    module_.decorate(varying, Decoration::Location, {*inputs_.layer_location});
    module_.decorate(varying, Decoration::Flat);
    Id skipped = 0;
    if (vertex) {
      skipped = value(Op::OpIMul, u32, {read_built_in(BuiltIn::InstanceIndex, u32), launch[1]});
      statement(Op::OpStore, {varying, skipped});
    } else {
      skipped = value(Op::OpLoad, u32, {varying});
    }
    set(inputs_.block, value(Op::OpIAdd, u64, {launch[0], value(Op::OpUConvert, u64, {skipped})}));
    // Only draws of instance 0 alone are merged.
    for (const auto& built_in : inputs_.built_ins) {
      const Id type = module_.pointee(module_.at(built_in.second)[0]);
      set(built_in.second, module_.declare_constant(type, {0}));
    }
  }

  // No compiler knows that the lowest bit of the block's address is clear.
  void hide_zero(spv::ExecutionModel stage, Id block) {
    if (inputs_.lane_zero == 0) return;
    const Id lane = lane_variable(stage);
    const Id type = module_.pointee(module_.at(lane)[0]);
    const Id index = value(Op::OpUConvert, u64, {value(Op::OpLoad, type, {lane})});
    const Id zero = value(Op::OpBitwiseAnd, u64, {block, constant64(1)});
    set(inputs_.lane_zero, value(Op::OpShiftRightLogical, u64, {zero, index}));
  }

  /// The module's own if it has one, since an entry point may list a built-in only once.
  Id lane_variable(spv::ExecutionModel stage) {
    constexpr BuiltIn kLane = BuiltIn::SubgroupLocalInvocationId;
    for (const Instruction& note : module_.annotations) {
      if (note.op == Op::OpDecorate && note[1] == word(Decoration::BuiltIn) &&
          note[2] == word(kLane)) {
        return added_.emplace_back(note[0]);
      }
    }
    module_.capabilities.push_back(spv::Capability::GroupNonUniform);
    const Id id = variable(StorageClass::Input, u32);
    module_.decorate(id, Decoration::BuiltIn, {word(kLane)});
    using enum spv::ExecutionModel;
    if (stage == Fragment) module_.decorate(id, Decoration::Flat);
    if (stage >= RayGenerationKHR && stage <= CallableKHR) {
      module_.decorate(id, Decoration::Volatile);
    }
    return id;
  }

  Id vector(const std::array<Word, 3>& parts) {
    return module_.declare_constant(
        uvec3_, {constant32(parts[0]), constant32(parts[1]), constant32(parts[2])},
        Op::OpConstantComposite);
  }

  Id all_below(Id left, Id right) {
    return value(Op::OpAll, boolean, {value(Op::OpULessThan, bvec3_, {left, right})});
  }

  Id variable(StorageClass storage, Id type) {
    const Id id = module_.fresh_id();
    module_.add_global(
        {Op::OpVariable, {module_.declare_pointer(storage, type), id, word(storage)}});
    added_.push_back(id);
    return id;
  }

  Id read_built_in(BuiltIn built_in, Id type) {
    const Id id = variable(StorageClass::Input, type);
    module_.decorate(id, Decoration::BuiltIn, {word(built_in)});
    return value(Op::OpLoad, type, {id});
  }

  /// Loads fields from the push constants, or from a device address if one is given.
  Words read_fields(const std::vector<Field>& fields, Id address = 0, Word alignment = 0) {
    const Id block = module_.fresh_id();
    Words members = {block};
    module_.decorate(block, Decoration::Block);
    for (Word member = 0; member < fields.size(); ++member) {
      members.push_back(fields[member].type);
      module_.decorate_member(block, member, Decoration::Offset, {word(fields[member].offset)});
      if (address != 0) module_.decorate_member(block, member, Decoration::NonWritable);
    }
    module_.add_global({Op::OpTypeStruct, members});

    const auto storage =
        address != 0 ? StorageClass::PhysicalStorageBuffer : StorageClass::PushConstant;
    const Id base = address != 0 ? value(Op::OpConvertUToPtr,
                                         module_.declare_pointer(storage, block), {address})
                                 : variable(storage, block);
    Words values;
    for (Word member = 0; member < fields.size(); ++member) {
      const Field& field = fields[member];
      Words load = {value(Op::OpAccessChain, module_.declare_pointer(storage, field.type),
                          {base, constant32(member)})};
      if (address != 0) {
        load.push_back(word(spv::MemoryAccessMask::Aligned));
        load.push_back(common_alignment(alignment, field.offset));
      }
      values.push_back(value(Op::OpLoad, field.type, load));
    }
    return values;
  }

  void read_launch() {
    const Words launch = read_fields({{u64, offsetof(LaunchConstants, block)},
                                      {u32, offsetof(LaunchConstants, stride)},
                                      {uvec3_, offsetof(LaunchConstants, first_group)}});
    const Id launched = read_built_in(BuiltIn::WorkgroupId, uvec3_);
    const Id z = value(Op::OpCompositeExtract, u32, {launched, 2});
    const Id skipped = value(Op::OpUConvert, u64, {value(Op::OpIMul, u32, {z, launch[1]})});
    block_ = value(Op::OpIAdd, u64, {launch[0], skipped});
    const Id alone = value(Op::OpIEqual, boolean, {launch[1], constant32(0)});
    const Id depth = value(Op::OpSelect, u32, {alone, z, constant32(0)});
    group_ = value(Op::OpIAdd, uvec3_,
                   {launch[2], value(Op::OpCompositeInsert, uvec3_, {depth, launched, 2})});
  }

  void read_block() {
    std::vector<Field> fields = {{uvec3_, offsetof(hal::GridHeader, threads)},
                                 {u64, offsetof(hal::GridHeader, indirect)}};
    for (const auto& field : inputs_.fields) fields.push_back({u64, field.first});
    const Words loaded = read_fields(fields, block_, 16);
    threads_ = loaded[0];
    std::size_t next = 2;
    for (const auto& field : inputs_.fields) set(field.second, loaded[next++]);
    set(inputs_.block, block_);

    // A direct grid reads its own extent as the limit, which no group reaches.
    static_assert(offsetof(hal::GridHeader, threads) == 0);
    const Id direct = value(Op::OpIEqual, boolean, {loaded[1], constant64(0)});
    limit_ =
        read_fields({{uvec3_, 0}}, value(Op::OpSelect, u64, {direct, block_, loaded[1]}), 4)[0];
  }

  void set(Id target, Id source) {
    statement(Op::OpStore, {target, source});
    added_.push_back(target);
  }

  Id group_count(Id size) {
    const Id one = vector({1, 1, 1});
    const Id last = value(Op::OpUDiv, uvec3_, {value(Op::OpISub, uvec3_, {threads_, one}), size});
    const Id most = value(Op::OpIAdd, uvec3_, {last, one});
    const Id fewer = value(Op::OpULessThan, bvec3_, {limit_, most});
    return value(Op::OpSelect, uvec3_, {fewer, limit_, most});
  }

  /// Sets the built-ins, and returns whether this thread runs.
  Id place_thread() {
    const Id size = vector(artifact_.signature.group_size);
    const Id local = read_built_in(BuiltIn::LocalInvocationId, uvec3_);
    const Id first = value(Op::OpIMul, uvec3_, {group_, size});
    for (const auto& [built_in, target] : inputs_.built_ins) {
      Id source = built_in == BuiltIn::WorkgroupId ? group_ : local;
      if (built_in == BuiltIn::NumWorkgroups) source = group_count(size);
      if (built_in == BuiltIn::GlobalInvocationId)
        source = value(Op::OpIAdd, uvec3_, {first, local});
      const Id type = module_.pointee(module_.at(target)[0]);
      set(target, type == uvec3_ ? source : value(Op::OpBitcast, type, {source}));
    }
    const Id group_runs = all_below(group_, limit_);
    if (artifact_.signature.whole_groups || artifact_.signature.guards_edge) return group_runs;
    // Not first + local < threads, which wraps at the end of the largest grids.
    const Id inside = all_below(local, value(Op::OpISub, uvec3_, {threads_, first}));
    return value(Op::OpLogicalAnd, boolean, {group_runs, inside});
  }

  void replace_entry_point(const Instruction& old_entry, Id function) {
    const std::size_t old_start = 2 + string_words(old_entry.string_at(2)).size();
    for (std::size_t at = old_start; at < old_entry.operands.size(); ++at) {
      added_.push_back(old_entry[at]);
    }
    std::sort(added_.begin(), added_.end());
    added_.erase(std::unique(added_.begin(), added_.end()), added_.end());
    Words entry = string_words(kEntryName);
    entry.insert(entry.begin(), {old_entry[0], function});
    for (const Id id : added_) {
      const Instruction& global = module_.at(id);
      // Up to SPIR-V 1.3 an entry point lists its inputs alone; after that, every variable.
      if (global.op == Op::OpVariable &&
          (module_.version >= version(1, 4) || global[2] == word(StorageClass::Input))) {
        entry.push_back(id);
      }
    }
    module_.entry_points = {{Op::OpEntryPoint, entry}};

    std::erase_if(module_.execution_modes, [&](const Instruction& mode) {
      return mode[0] != old_entry[1] || mode[1] == word(spv::ExecutionMode::LocalSize) ||
             mode[1] == word(spv::ExecutionMode::LocalSizeId);
    });
    for (Instruction& mode : module_.execution_modes) mode.operands[0] = function;
    if (old_entry[0] != word(spv::ExecutionModel::GLCompute)) return;
    const auto& size = artifact_.signature.group_size;
    module_.execution_modes.push_back(
        {Op::OpExecutionMode,
         {function, word(spv::ExecutionMode::LocalSize), size[0], size[1], size[2]}});
  }

  Module& module_;
  const hal::Artifact& artifact_;
  const Inputs& inputs_;
  const Id uvec3_, bvec3_;
  Id block_ = 0, group_ = 0, threads_ = 0, limit_ = 0;
  std::vector<Id> added_;  ///< The global variables that the entry point uses.
};

}  // namespace

bool is_provided(BuiltIn built_in, const Inputs& inputs) {
  if (built_in == BuiltIn::InstanceIndex) return inputs.layer_location.has_value();
  return built_in == BuiltIn::WorkgroupId || built_in == BuiltIn::NumWorkgroups ||
         built_in == BuiltIn::GlobalInvocationId || built_in == BuiltIn::LocalInvocationId;
}

void add_entry_point(Module& module, const Instruction& old_entry, const hal::Artifact& artifact,
                     const Inputs& inputs) {
  EntryWriter(module, artifact, inputs).write(old_entry);
}

}  // namespace plait::vulkan::spirv
