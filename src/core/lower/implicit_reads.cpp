// Which textures have a handle can change between recording and submission, and between the
// submissions of a Program, so these reads are added last.
#include <algorithm>
#include <map>

#include "core/list/pass.hpp"
#include "core/lower/passes.hpp"
#include "core/state/device_state.hpp"
#include "core/state/resource.hpp"

namespace plait::detail {
namespace {

bool uses_handles(const Recording& list, std::size_t index) {
  const hal::Command& command = list.command(index);
  const auto bindless = [](const hal::Kernel* kernel) {
    return kernel->signature().features.has(Feature::bindless);
  };
  if (command.op == hal::Op::dispatch) return bindless(command.kernel);
  if (command.op != hal::Op::render) return false;
  const auto draws = pass_of(list, index).draws();
  return std::any_of(draws.begin(), draws.end(),
                     [&](const hal::DrawCall& draw) { return bindless(draw.pipeline); });
}

// Within a batch, a read matters only if the list writes the same resource, and other work is
// ordered against the batch as a whole. So only the first command of a batch gets all the reads of
// a source, which may be thousands of textures. The others get those that the list writes.
class ReadAdder {
 public:
  explicit ReadAdder(Recording& list) : list_(list), written_(list.listing().spaces) {
    for (const schedule::RangeAccess& accessed : list.listing().all_accesses) {
      if (accessed.access != Access::read) written_[accessed.space] = true;
    }
    for (std::size_t command = 0; command < list.size(); ++command) {
      has_steps_ |= list.kind(command) == Kind::step;
    }
  }

  // A wait or a signal ends a batch.
  void end_batch() { sources_.clear(); }

  void add_to(std::size_t command) {
    reads_.clear();
    if (uses_handles(list_, command)) add(nullptr, command);
    const schedule::Listing listing = list_.listing();
    for (const schedule::RangeAccess& accessed : listing.accesses(listing.items[command])) {
      const Allocation* allocation = list_.slot(accessed.space).allocation;
      if (allocation->has_implicit_reads) add(static_cast<const Resource*>(allocation), command);
    }
    if (!reads_.empty()) list_.add_operands(command, reads_);
  }

 private:
  struct Source {
    std::vector<Operand> reads;  // What the next command is to get.
    std::size_t command = SIZE_MAX;
  };

  // Null stands for the handles.
  void add(const Resource* resource, std::size_t command) {
    const auto [at, first] = sources_.try_emplace(resource);
    Source& source = at->second;
    if (std::exchange(source.command, command) == command) return;
    if (first && resource != nullptr) resource->add_implicit_reads(source.reads);
    if (first && resource == nullptr) {
      source.reads = list_.device().handles.reads(
          [&](const Allocation& each) { return list_.find_slot(each) != Recording::kNone; });
    }
    reads_.insert(reads_.end(), source.reads.begin(), source.reads.end());
    // Host steps cut a list into batches at places that only the plan knows.
    if (!first || has_steps_) return;
    std::erase_if(source.reads, [&](const Operand& read) {
      const std::uint32_t slot = list_.find_slot(*read.allocation->root);
      return slot >= written_.size() || !written_[slot];
    });
  }

  Recording& list_;
  std::vector<bool> written_;
  bool has_steps_ = false;
  std::map<const Resource*, Source> sources_;
  std::vector<Operand> reads_;
};

}  // namespace

std::shared_ptr<Recording> add_implicit_reads(const Recording& list) {
  auto whole = RecordingPool::take(list.device());
  whole->copy_from(list);
  whole->hold_handles();
  ReadAdder adder(*whole);
  for (std::size_t command = 0; command < list.size(); ++command) {
    const hal::Op op = list.command(command).op;
    if (op == hal::Op::dispatch || op == hal::Op::render) adder.add_to(command);
    if (list.kind(command) == Kind::gate || list.kind(command) == Kind::signal) adder.end_batch();
  }

  return whole;
}

}  // namespace plait::detail
