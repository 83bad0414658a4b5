#include "backends/vulkan/command_buffer.hpp"

#include <algorithm>
#include <cstring>
#include <span>
#include <tuple>

#include "backends/common/merge.hpp"
#include "backends/vulkan/rays/encoders.hpp"
#include "backends/vulkan/spirv/entry.hpp"
#include "base/math.hpp"

namespace plait::vulkan {
namespace {

// Some drivers use 32-bit sizes inside their copies and fills, so longer ones are cut up.
constexpr std::uint64_t kMaxTransferBytes = 1 << 30;

/// The table holds the clamped counts of each piece right behind the block.
std::uint64_t clamp_bytes(const ClampBlock& block) {
  return sizeof block + round_up(block.pieces() * sizeof(GroupCounts), 16);
}

/// Takes from the front of `items` those of this level.
template <class Item>
std::span<Item> take_level(std::span<Item>& items, std::uint32_t level) {
  std::size_t count = 0;
  while (count < items.size() && items[count].level == level) ++count;
  const std::span<Item> taken = items.first(count);
  items = items.subspan(count);
  return taken;
}

}  // namespace

class CommandBuffer::Writer {
 public:
  explicit Writer(CommandBuffer& command_buffer)
      : command_buffer_(command_buffer),
        shared_(command_buffer.shared_),
        vk_(shared_.context.vk),
        commands_(command_buffer.commands_),
        table_(command_buffer.table_),
        markers_(command_buffer.markers_.get()),
        limit_(std::to_array(shared_.context.adapter.properties.limits.maxComputeWorkGroupCount)) {}

  void write(const hal::Batch& batch, BatchOutline& outline) {
    prepare(outline);
    if (markers_ != nullptr) markers_->begin(commands_, batch);
    std::span<Launch> launches = outline.launches;
    std::span<NativeTransfer> transfers = outline.transfers;
    std::span<Step> steps = outline.steps;
    for (std::uint32_t level = 0; level < outline.levels; ++level) {
      if (level != 0) barrier();
      if (markers_ != nullptr) markers_->begin_level();
      write_launches(take_level(launches, level));
      for (const NativeTransfer& transfer : take_level(transfers, level)) {
        marked(std::span(&transfer, 1), [&] { write_transfer(transfer); });
      }
      write_steps(batch, take_level(steps, level));
    }
    barrier(stages_, writes_, VK_PIPELINE_STAGE_HOST_BIT,
            VK_ACCESS_HOST_READ_BIT | VK_ACCESS_HOST_WRITE_BIT);
  }

 private:
  /// Calls `write`, which records the commands of all `items` as one.
  template <class Items, class Write>
  void marked(const Items& items, const Write& write) {
    if (markers_ == nullptr) return write();
    std::vector<std::uint32_t> commands;
    commands.reserve(items.size());
    for (const auto& item : items) commands.push_back(static_cast<std::uint32_t>(item.command));
    markers_->open(commands);
    write();
    markers_->close();
  }

  /// Works out what barriers have to cover, and gets the table to the device.
  void prepare(const BatchOutline& outline) {
    if (!outline.transfers.empty()) {
      uses(VK_PIPELINE_STAGE_TRANSFER_BIT, VK_ACCESS_TRANSFER_READ_BIT,
           VK_ACCESS_TRANSFER_WRITE_BIT);
    }
    if (!outline.launches.empty()) {
      uses(VK_PIPELINE_STAGE_COMPUTE_SHADER_BIT, VK_ACCESS_SHADER_READ_BIT,
           VK_ACCESS_SHADER_WRITE_BIT);
    }
    uses(outline.needs.stages, outline.needs.reads, outline.needs.writes);
    if (outline.kernels_use_descriptors) shared_.descriptors.bind(commands_, Layout::compute);
    std::uint64_t bytes = outline.needs.table_bytes;
    for (const Launch& launch : outline.launches) {
      bytes += launch.block_bytes;
      if (launch.indirect == 0) continue;
      uses(VK_PIPELINE_STAGE_DRAW_INDIRECT_BIT, VK_ACCESS_INDIRECT_COMMAND_READ_BIT, 0);
      bytes += clamp_bytes(ClampBlock(launch.groups, limit_));
    }
    if (bytes == 0) return;
    table_.reserve(shared_.allocator, bytes);
    if (table_.staged() == nullptr) return;
    const VkBufferCopy region = {0, 0, bytes};
    vk_.vkCmdCopyBuffer(commands_, table_.staged()->buffer, table_.device().buffer, 1, &region);
    barrier(VK_PIPELINE_STAGE_TRANSFER_BIT, VK_ACCESS_TRANSFER_WRITE_BIT, stages_,
            reads_ | writes_);
  }

  void uses(VkPipelineStageFlags stage, VkAccessFlags read, VkAccessFlags write) {
    stages_ |= stage;
    reads_ |= read;
    writes_ |= write;
  }

  void barrier() const { barrier(stages_, writes_, stages_, reads_ | writes_); }
  void barrier(VkPipelineStageFlags from, VkAccessFlags written, VkPipelineStageFlags to,
               VkAccessFlags used) const {
    const VkMemoryBarrier memory = {VK_STRUCTURE_TYPE_MEMORY_BARRIER, nullptr, written, used};
    vk_.vkCmdPipelineBarrier(commands_, from, to, 0, 1, &memory, 0, nullptr, 0, nullptr);
  }

  /// Gives the launches neighbouring slots in the table, and returns the address of the first.
  std::uint64_t place(std::span<const Launch> launches) {
    const std::uint64_t address = table_.device().address + used_;
    for (const Launch& launch : launches) {
      command_buffer_.slots_.push_back({used_, launch.command, launch.part});
      used_ += launch.block_bytes;
    }
    return address;
  }

  void point_to(VkPipeline pipeline, const spirv::LaunchConstants& constants) {
    if (pipeline != bound_)
      vk_.vkCmdBindPipeline(commands_, VK_PIPELINE_BIND_POINT_COMPUTE, pipeline);
    bound_ = pipeline;
    vk_.vkCmdPushConstants(commands_, shared_.layout.get(Layout::compute),
                           VK_SHADER_STAGE_COMPUTE_BIT, 0, sizeof constants, &constants);
  }

  void write_launches(std::span<Launch> launches) {
    const auto direct_end =
        std::partition(launches.begin(), launches.end(),
                       [](const Launch& launch) { return launch.indirect == 0; });
    merge_alike(
        std::span(launches.begin(), direct_end),
        [](const Launch& launch) {
          return std::tie(launch.pipeline, launch.groups, launch.block_bytes);
        },
        [&](const Launch& launch) { return most_layers(launch.groups, limit_); },
        [&](std::span<const Launch> layers) { marked(layers, [&] { write_merged(layers); }); });
    if (direct_end != launches.end()) write_indirect({direct_end, launches.end()});
  }

  void write_merged(std::span<const Launch> launches) {
    const Launch& first = launches.front();
    const auto layers = static_cast<std::uint32_t>(launches.size());
    const std::uint64_t block = place(launches);
    const std::uint32_t stride = layers > 1 ? first.block_bytes : 0;
    for_each_piece(first.groups, limit_, [&](GroupCounts start, GroupCounts count) {
      point_to(first.pipeline, {.block = block, .stride = stride, .first_group = start});
      vk_.vkCmdDispatch(commands_, count[0], count[1], count[2] * layers);
    });
  }

  void write_indirect(std::span<const Launch> launches) {
    const Memory& table = table_.device();
    std::uint64_t block = place(launches);
    std::vector<std::uint64_t> counts;  // Where each launch's clamped counts are in the table.
    for (const Launch& launch : launches) {
      ClampBlock clamp(launch.groups, limit_);
      clamp.clamped.address = table.address + counts.emplace_back(used_ + sizeof clamp);
      std::memcpy(table_.host() + used_, &clamp, sizeof clamp);
      command_buffer_.counts_slots_.push_back(
          {used_ + offsetof(ClampBlock, asked), launch.command});
      point_to(shared_.built_ins.pipeline(BuiltIn::clamp), {.block = table.address + used_});
      const auto [x, y, z] = clamp.groups();
      vk_.vkCmdDispatch(commands_, x, y, z);
      used_ += clamp_bytes(clamp);
    }
    barrier();
    for (std::size_t at = 0; at < launches.size(); block += launches[at++].block_bytes) {
      for_each_piece(launches[at].groups, limit_, [&](GroupCounts start, GroupCounts) {
        point_to(launches[at].pipeline, {.block = block, .first_group = start});
        marked(launches.subspan(at, 1),
               [&] { vk_.vkCmdDispatchIndirect(commands_, table.buffer, counts[at]); });
        counts[at] += sizeof(GroupCounts);
      });
    }
  }

  void write_steps(const hal::Batch& batch, std::span<const Step> steps) {
    std::vector<const hal::Command*> builds;
    std::vector<Step> building;
    for (const Step& step : steps) {
      const hal::Command& command = batch.commands[step.command];
      if (command.op == hal::Op::build) {
        builds.push_back(&command);
        building.push_back(step);
      } else {
        marked(std::span(&step, 1), [&] { write_step(batch, step); });
      }
    }
    if (builds.empty()) return;
    marked(building, [&] { record_builds({shared_, vk_, commands_}, batch, builds); });
  }

  void write_step(const hal::Batch& batch, const Step& step) {
    Recorder recorder = {shared_, vk_, commands_};
    if (step.table_bytes != 0) {
      recorder.table = table_.device().address + used_;
      command_buffer_.slots_.push_back({used_, step.command, RunPart::whole, step.encoder});
      used_ += step.table_bytes;
    }
    step.encoder->record(recorder, batch, batch.commands[step.command]);
    bound_ = VK_NULL_HANDLE;
  }

  void write_transfer(const NativeTransfer& transfer) const {
    const auto& [from, to, bytes, level, word, command] = transfer;
    for (std::uint64_t done = 0; done < bytes; done += kMaxTransferBytes) {
      const VkBufferCopy region = {from.offset + done, to.offset + done,
                                   std::min(bytes - done, kMaxTransferBytes)};
      if (from.buffer != VK_NULL_HANDLE) {
        vk_.vkCmdCopyBuffer(commands_, from.buffer, to.buffer, 1, &region);
      } else {
        vk_.vkCmdFillBuffer(commands_, to.buffer, region.dstOffset, region.size, word);
      }
    }
  }

  CommandBuffer& command_buffer_;
  SharedState& shared_;
  const VolkDeviceTable& vk_;
  VkCommandBuffer commands_;
  ArgumentTable& table_;
  Markers* markers_;
  const GroupCounts limit_;
  VkPipelineStageFlags stages_ = 0;
  VkAccessFlags reads_ = 0, writes_ = 0;
  VkPipeline bound_ = VK_NULL_HANDLE;
  std::uint64_t used_ = 0;  ///< How many bytes of the table have been given out.
};

CommandBuffer::CommandBuffer(SharedState& shared, std::uint32_t family)
    : shared_(shared), family_(family), pool_(shared.context) {
  const Context& context = shared.context;
  const VkCommandPoolCreateInfo pool = {.sType = VK_STRUCTURE_TYPE_COMMAND_POOL_CREATE_INFO,
                                        .queueFamilyIndex = family};
  check(context.vk.vkCreateCommandPool(context.device, &pool, nullptr, pool_.out()),
        "vkCreateCommandPool");
  const VkCommandBufferAllocateInfo buffer = {
      .sType = VK_STRUCTURE_TYPE_COMMAND_BUFFER_ALLOCATE_INFO,
      .commandPool = pool_.get(),
      .commandBufferCount = 1};
  check(context.vk.vkAllocateCommandBuffers(context.device, &buffer, &commands_),
        "vkAllocateCommandBuffers");
  if (shared.timed || shared.labelled) markers_ = std::make_unique<Markers>(shared, family);
}

void CommandBuffer::record(const hal::Batch& batch, BatchOutline& outline) {
  const Context& context = shared_.context;
  const std::size_t steps = outline.size();
  const bool shrinks = steps_ > 1024 && steps < steps_ / 2;
  check(context.vk.vkResetCommandPool(context.device, pool_.get(),
                                      shrinks ? VK_COMMAND_POOL_RESET_RELEASE_RESOURCES_BIT : 0),
        "vkResetCommandPool");
  slots_.clear();
  counts_slots_.clear();
  if (shrinks) slots_.shrink_to_fit();
  const VkCommandBufferBeginInfo info = {VK_STRUCTURE_TYPE_COMMAND_BUFFER_BEGIN_INFO};
  check(context.vk.vkBeginCommandBuffer(commands_, &info), "vkBeginCommandBuffer");
  Writer(*this).write(batch, outline);
  check(context.vk.vkEndCommandBuffer(commands_), "vkEndCommandBuffer");
  key_ = outline.key;
  steps_ = steps;
}

void CommandBuffer::set_arguments(const hal::Batch& batch) {
  replay_ = batch.replay;
  if (slots_.empty()) return;
  std::byte* const host = table_.host();
  for (const auto& [offset, index, part, encoder] : slots_) {
    const hal::Command& command = batch.commands[index];
    if (encoder != nullptr) {
      encoder->write(batch, command, host + offset, table_.device().address + offset);
    } else if (command.op == hal::Op::dispatch) {
      std::memcpy(host + offset, batch.data(command), command.data_bytes);
    } else {
      TransferPart(batch, command, part).write(host + offset);
    }
  }
  for (const auto& [offset, index] : counts_slots_) {
    const std::uint64_t address = batch.header(batch.commands[index]).indirect;
    std::memcpy(host + offset, &address, sizeof address);
  }
}

}  // namespace plait::vulkan
