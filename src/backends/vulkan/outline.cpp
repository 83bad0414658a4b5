#include "backends/vulkan/outline.hpp"

#include <algorithm>
#include <type_traits>

#include "backends/vulkan/memory.hpp"
#include "backends/vulkan/rays/encoders.hpp"
#include "base/hash.hpp"
#include "base/math.hpp"

namespace plait::vulkan {
namespace {

static_assert(std::has_unique_object_representations_v<Launch>);
static_assert(std::has_unique_object_representations_v<NativeTransfer>);
static_assert(std::has_unique_object_representations_v<Step>);

// Vulkan's own copies and fills tie a command buffer to their addresses. So in a list with kernels
// they are used only from this size, at which recording again costs little beside the transfer.
constexpr std::uint64_t kNativeBytes = 256 << 10;
constexpr std::uint64_t kCopyEngineBytes = 256 << 10;
constexpr std::uint64_t kSmallGridGroups = 1024;

// Tests only the commands that the batch runs. Batch::commands also holds the rest of its list.
template <class Test>
bool any_command(const hal::Batch& batch, const Test& test) {
  return std::ranges::any_of(batch.graph->nodes, [&](const hal::Graph::Node& node) {
    return node.command != hal::Graph::kJoin && test(batch.commands[node.command]);
  });
}

class OutlineBuilder {
 public:
  OutlineBuilder(BatchOutline& outline, const hal::Batch& batch, BuiltIns& built_ins)
      : outline_(outline), batch_(batch), built_ins_(built_ins) {
    has_kernels_ = any_command(batch, [](const hal::Command& command) {
      return command.op == hal::Op::dispatch || command.op == hal::Op::render;
    });
  }

  void add(std::uint32_t index) {
    index_ = index;
    const hal::Command& command = batch_.commands[index];
    if (command.op == hal::Op::dispatch) return add_dispatch(command);
    if (const Encoder* encoder = encoder_for(command.op)) return add_step(command, *encoder);
    const hal::Transfer& transfer = batch_.transfer(command);
    if (transfer.rank != 0 || (has_kernels_ && transfer.run < kNativeBytes)) {
      return add_launch(command, RunPart::whole);
    }
    if (command.op == hal::Op::fill) return add_dense_fill(command, transfer);
    const auto bindings = batch_.bindings(command);
    outline_.transfers.push_back({place(bindings[0], transfer.from),
                                  place(bindings[1], transfer.to), transfer.run, outline_.levels, 0,
                                  index_});
  }

 private:
  static NativeTransfer::Place place(const hal::Binding& binding, std::uint64_t address) {
    const auto& memory = static_cast<const Memory&>(*binding.memory);
    return {memory.buffer, memory.id, address - memory.address};
  }

  void add_dispatch(const hal::Command& command) {
    if (command.kernel->signature().stage != Stage::compute) {
      return add_step(command, trace_encoder());
    }
    const auto& groups = command.groups;
    const bool indirect =
        batch_.header(command).indirect != 0 &&
        saturating_multiply(std::uint64_t{groups[0]} * groups[1], groups[2]) > kSmallGridGroups;
    const auto& kernel = static_cast<const Kernel&>(*command.kernel);
    outline_.kernels_use_descriptors |= kernel.uses_descriptors();
    VkPipeline pipeline = kernel.pipeline(batch_.data(command));
    outline_.launches.push_back({pipeline, groups,
                                 static_cast<std::uint32_t>(round_up(command.data_bytes, 16)),
                                 outline_.levels, index_, RunPart::whole, indirect ? 1U : 0U});
  }

  void add_step(const hal::Command& command, const Encoder& encoder) {
    const CommandNeeds needs = encoder.outline(batch_, command, outline_.key);
    outline_.steps.push_back({&encoder, round_up(needs.table_bytes, 16), outline_.levels, index_});
    outline_.needs.stages |= needs.stages;
    outline_.needs.reads |= needs.reads;
    outline_.needs.writes |= needs.writes;
    outline_.needs.table_bytes += outline_.steps.back().table_bytes;
    outline_.needs.size += needs.size;
  }

  void add_launch(const hal::Command& command, RunPart part) {
    const TransferPart launch(batch_, command, part);
    outline_.launches.push_back({built_ins_.pipeline(BuiltIn::transfer),
                                 {launch.groups(), 1, 1},
                                 launch.block_bytes(),
                                 outline_.levels,
                                 index_,
                                 part,
                                 0});
  }

  void add_dense_fill(const hal::Command& command, const hal::Transfer& transfer) {
    const std::uint64_t head = range_of(transfer, RunPart::head).bytes;
    const std::uint64_t tail = range_of(transfer, RunPart::tail).bytes;
    if (4 % transfer.pattern_bytes != 0 || (head + tail != 0 && transfer.run < kNativeBytes)) {
      return add_launch(command, RunPart::whole);
    }
    outline_.transfers.push_back({{},
                                  place(batch_.bindings(command)[0], transfer.to + head),
                                  transfer.run - head - tail,
                                  outline_.levels,
                                  fill_word(batch_.pattern(command), head),
                                  index_});
    if (head != 0) add_launch(command, RunPart::head);
    if (tail != 0) add_launch(command, RunPart::tail);
  }

  BatchOutline& outline_;
  const hal::Batch& batch_;
  BuiltIns& built_ins_;
  bool has_kernels_ = false;
  std::uint32_t index_ = 0;
};

}  // namespace

BatchOutline::BatchOutline(const hal::Batch& batch, BuiltIns& built_ins) {
  launches.reserve(batch.graph->nodes.size());
  OutlineBuilder builder(*this, batch, built_ins);
  std::uint32_t node = 0;
  for (const std::uint32_t end : batch.graph->level_ends) {
    bool runs = false;
    for (; node < end; ++node) {
      const std::uint32_t command = batch.graph->nodes[node].command;
      if (command == hal::Graph::kJoin) continue;
      builder.add(command);
      runs = true;
    }
    if (runs) ++levels;
  }
  // A pipeline's handle may be reused for another kernel. The shape has the kernels' ids, so it
  // goes into the key too.
  const std::array parts = {key, batch.graph->shape};
  key = steps.empty() ? batch.graph->shape : digest_of(steps, digest_of(parts));
  key = digest_of(transfers, digest_of(launches, key));
}

QueueRole role_for(const hal::Batch& batch) {
  const bool draws = any_command(batch, [](const hal::Command& command) {
    const Encoder* encoder = command.op == hal::Op::dispatch ? nullptr : encoder_for(command.op);
    return encoder != nullptr && encoder->needs_graphics_queue();
  });
  if (draws) return QueueRole::graphics;
  std::uint64_t up = 0;
  std::uint64_t down = 0;
  for (const hal::Graph::Node& node : batch.graph->nodes) {
    if (node.command == hal::Graph::kJoin) continue;
    const hal::Command& command = batch.commands[node.command];
    if (command.op != hal::Op::copy || batch.transfer(command).rank != 0) return QueueRole::compute;
    const auto bindings = batch.bindings(command);
    const bool from_host = bindings[0].memory->heap != hal::Heap::device;
    if (!from_host && bindings[1].memory->heap == hal::Heap::device) return QueueRole::compute;
    (from_host ? up : down) += batch.transfer(command).run;
  }
  if (up + down < kCopyEngineBytes) return QueueRole::compute;
  return up >= down ? QueueRole::upload : QueueRole::download;
}

}  // namespace plait::vulkan
