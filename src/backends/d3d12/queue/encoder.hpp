// Records one batch into a command list: binds pipelines and their arguments, and launches kernels.
#pragma once

#include <array>
#include <memory>
#include <optional>
#include <vector>

#include "backends/common/built_ins.hpp"
#include "backends/d3d12/queue/barriers.hpp"
#include "backends/d3d12/queue/command_list.hpp"

namespace plait::d3d12 {

/// What the lists of a device share. Only one of them runs at a time. Not thread-safe.
class Shared {
 public:
  /// Each use has a buffer of its own, since a buffer has one state. The two placeholders are
  /// bound for empty views.
  enum class Scratch : std::uint8_t { counts, texels, written, read_placeholder, placeholder };

  explicit Shared(const Context& device) : context(device) {}

  const Kernel& kernel(BuiltIn which);
  /// It lasts as long as a list holds it.
  std::shared_ptr<const Buffer> scratch(Scratch use, std::uint64_t bytes);

  const Context& context;

 private:
  std::array<std::optional<Kernel>, 2> kernels_;
  std::array<std::weak_ptr<const Buffer>, 5> scratch_;
};

/// The buffers of one stage, in the order of ShaderStage::buffers.
struct BoundBuffers {
  void add(const Range& range, std::uint64_t address) {
    ranges.push_back(range);
    addresses.push_back(address);
  }

  std::vector<Range> ranges;
  std::vector<std::uint64_t> addresses;
};

class Encoder {
 public:
  Encoder(Shared& shared, CommandList& commands, const hal::Batch& source)
      : batch(source), list(commands), native(commands.native()), shared_(shared) {}

  const Context& context() const { return shared_.context; }
  const Kernel& kernel(BuiltIn which) { return shared_.kernel(which); }
  const Buffer& scratch(Shared::Scratch use, std::uint64_t bytes);
  void flush_barriers() { barriers.flush(native); }

  /// Adds the buffer that `use` finds among these bindings, or a placeholder for an empty one.
  void find_buffer(const ShaderStage::Use& use, std::span<const hal::Binding> bindings,
                   BoundBuffers& found);
  /// Asks for the states that the stage needs of its textures.
  void need_textures(const ShaderStage& stage, const std::byte* block);

  /// Then bind each of its stages.
  void set_pipeline(const Pipeline& pipeline, ID3D12PipelineState* state);
  void bind(const ShaderStage& stage, const Arguments& arguments);
  /// Call it after anything else has set a root signature or a pipeline, or new heaps.
  void forget_bindings() { bound_ = {}; }

  const hal::Batch& batch;
  CommandList& list;
  ID3D12GraphicsCommandList& native;
  Barriers barriers;

 private:
  // What the list has now. For a root descriptor that is its address, and for a table the ids of
  // what it shows.
  struct Bound {
    ID3D12RootSignature* root_signature = nullptr;
    ID3D12PipelineState* state = nullptr;
    std::array<std::uint64_t, D3D12_MAX_ROOT_COST> roots = {};
    std::map<UINT, std::vector<std::uint64_t>> tables;
  };

  void set_root_buffer(UINT parameter, const Slot& slot, std::uint64_t address);
  /// Returns a new table to fill, unless the one that is bound has these contents.
  std::optional<CommandList::Table> set_table(UINT parameter, D3D12_DESCRIPTOR_HEAP_TYPE type,
                                              std::vector<std::uint64_t> contents);
  void bind_views(UINT parameter, const ShaderStage& stage, const Arguments& arguments);
  void bind_samplers(UINT parameter, const ShaderStage& stage, const std::byte* block);

  Shared& shared_;
  Bound bound_;
  bool computes_ = true;
};

}  // namespace plait::d3d12
