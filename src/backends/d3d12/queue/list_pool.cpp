#include "backends/d3d12/queue/list_pool.hpp"

#include <algorithm>

#include "base/hash.hpp"
#include "base/pod_vector.hpp"

namespace plait::d3d12 {
namespace {

constexpr std::size_t kMostIdleLists = 64;
constexpr std::size_t kMostUnprovenLists = 16;  // That have run only once.
constexpr std::uint64_t kMostIdleBytes = 128 << 20;

class KeyWriter {
 public:
  explicit KeyWriter(const hal::Batch& batch) : batch_(batch), digest_(batch.graph->shape) {
    words_.make_room(4 * batch.graph->nodes.size());
    add_window(batch.report);
  }

  void add(const hal::Command& command) {
    const auto bindings = batch_.bindings(command);
    const std::byte* data = batch_.data(command);
    if (command.op == hal::Op::dispatch) {
      const bool indirect = batch_.header(command).indirect != 0;
      words_.push_back(std::uint64_t{command.groups[0]} << 32 | command.groups[1]);
      words_.push_back(std::uint64_t{command.groups[2]} << 32 | (indirect ? 1 : 0));
      if (indirect) add_place(bindings.back());
      const ShaderStage& stage = static_cast<const Pipeline*>(command.kernel)->stages()[0];
      for (const ShaderStage::Use& use : stage.buffers) {
        if (use.binding != ShaderStage::Use::kReport) add_window(bindings[use.binding]);
      }
      return add_objects(stage, data);
    }
    for (const hal::Binding& binding : bindings) add_place(binding);
    if (command.op != hal::Op::render) return add_bytes(std::span(data, command.data_bytes));
    const hal::Pass& pass = pass_of(batch_, command);
    add_bytes(std::span(&pass, 1));
    add_bytes(pass.draws());
    add_bytes(pass.states());
    for (const hal::DrawCall& draw : pass.draws()) {
      words_.push_back(draw.pipeline->id());
      for (const ShaderStage& stage : static_cast<const Pipeline*>(draw.pipeline)->stages()) {
        add_objects(stage, data + draw.block);
      }
    }
  }

  hal::Digest finish() const { return digest_of(words_, digest_); }

 private:
  template <class Items>
  void add_bytes(const Items& items) {
    digest_ = digest_of(items, digest_);
  }

  // Nothing is bound for an empty view.
  void add_window(const hal::Binding& binding) {
    const bool empty = binding.bytes == 0;
    words_.push_back(empty ? 0 : range_of(binding).buffer->id);
    words_.push_back(empty ? 0 : range_of(binding).window());
  }

  void add_place(const hal::Binding& binding) {
    const auto* object = static_cast<const hal::Object*>(binding.memory);
    words_.push_back(object != nullptr ? object->id : 0);
    words_.push_back(binding.offset);
    words_.push_back(binding.bytes);
  }

  void add_objects(const ShaderStage& stage, const std::byte* block) {
    for (const auto& use : stage.textures) words_.push_back(object_at(block + use.from).id);
    for (const auto& use : stage.samplers) words_.push_back(object_at(block + use.from).id);
  }

  const hal::Batch& batch_;
  hal::Digest digest_;
  PodVector<std::uint64_t> words_;
};

}  // namespace

hal::Digest key_of(const hal::Batch& batch) {
  KeyWriter key(batch);
  bool presents = false;  // Each frame has another image.
  batch.graph->for_each_command([&](std::uint32_t index) {
    presents |= batch.commands[index].op == hal::Op::present;
    key.add(batch.commands[index]);
  });
  return presents ? hal::Digest() : key.finish();
}

template <class Test>
std::unique_ptr<CommandList> ListPool::take_first(const Test& test) {
  const auto found = std::ranges::find_if(lists_, [&](const auto& list) { return test(*list); });
  if (found == lists_.end()) return nullptr;
  std::unique_ptr<CommandList> list = std::move(*found);
  lists_.erase(found);
  bytes_ -= list->bytes();
  return list;
}

std::unique_ptr<CommandList> ListPool::take_replay(std::uint64_t replay) {
  if (replay == 0) return nullptr;
  const std::lock_guard lock(mutex_);
  return take_first([&](const CommandList& list) { return list.replay == replay; });
}

std::unique_ptr<CommandList> ListPool::take_keyed(const hal::Digest& key) {
  if (key == hal::Digest()) return nullptr;
  const std::lock_guard lock(mutex_);
  return take_first([&](const CommandList& list) { return list.key == key; });
}

// Batches that never come back take each other's lists, and leave those of the rest.
std::unique_ptr<CommandList> ListPool::take_empty(const Context& context) {
  std::unique_lock lock(mutex_);
  const auto is_unproven = [](const CommandList& list) { return !list.has_come_back; };
  const auto unproven =
      std::ranges::count_if(lists_, [&](const auto& list) { return is_unproven(*list); });
  std::unique_ptr<CommandList> list;
  if (std::cmp_greater_equal(unproven, kMostUnprovenLists)) list = take_first(is_unproven);
  lock.unlock();
  if (!list) return std::make_unique<CommandList>(context);
  list->reset();
  return list;
}

void ListPool::give_back(std::unique_ptr<CommandList> list) {
  std::vector<std::unique_ptr<CommandList>> dropped;  // They are destroyed without the lock.
  const std::lock_guard lock(mutex_);
  bytes_ += list->bytes();
  lists_.push_back(std::move(list));
  while (lists_.size() > kMostIdleLists || (lists_.size() > 1 && bytes_ > kMostIdleBytes)) {
    dropped.push_back(take_first([](const CommandList&) { return true; }));
  }
}

}  // namespace plait::d3d12
