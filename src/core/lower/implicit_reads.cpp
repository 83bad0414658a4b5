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

// A source of reads is a top-level structure, or the handles, and may have thousands. A read orders
// commands only if the list writes the same resource, so every command gets those. The others only
// order the list against other lists, and only the source's first command gets them. Where the list
// has several parts, the planner makes them count for the rest; see shared_reads.cpp.
class ReadAdder {
 public:
  explicit ReadAdder(Recording& list) : list_(list), written_(list.listing().spaces) {
    for (const schedule::RangeAccess& accessed : list.listing().all_accesses) {
      if (accessed.access != Access::read) written_[accessed.space] = true;
    }
    for (std::size_t command = 0; command < list.size(); ++command) {
      has_parts_ |= list.kind(command) != Kind::batch;
    }
  }

  void add_to(std::size_t command) {
    used_.clear();
    if (uses_handles(list_, command)) used_.push_back(nullptr);
    const schedule::Listing listing = list_.listing();
    for (const schedule::RangeAccess& accessed : listing.accesses(listing.items[command])) {
      const Allocation* allocation = list_.slot(accessed.space).allocation;
      if (allocation->has_implicit_reads) used_.push_back(static_cast<const Resource*>(allocation));
    }
    for (const Resource* resource : used_) add(resource, command);
  }

 private:
  struct Source {
    std::vector<Operand> of_written;
    schedule::Item shared = {};  // The other reads, and the latest command that makes them.
  };

  // Null stands for the handles.
  void add(const Resource* resource, std::size_t command) {
    const auto [at, is_new] = sources_.try_emplace(resource);
    Source& source = at->second;
    if (is_new) {
      std::vector<Operand> others;
      for (const Operand& read : reads_of(resource)) {
        const std::uint32_t slot = list_.find_slot(*read.allocation->root);
        (slot < written_.size() && written_[slot] ? source.of_written : others).push_back(read);
      }
      list_.add_operands(command, others);
      const schedule::Item& all = list_.listing().items[command];
      source.shared.access_count = static_cast<std::uint32_t>(others.size());
      source.shared.first_access = all.first_access + all.access_count - source.shared.access_count;
    } else if (source.shared.command == command) {
      return;
    }
    source.shared.command = command;
    if (!source.of_written.empty()) list_.add_operands(command, source.of_written);
    if (has_parts_ && source.shared.access_count != 0) list_.share_reads(source.shared);
  }

  std::vector<Operand> reads_of(const Resource* resource) const {
    if (resource == nullptr) {
      return list_.device().handles.reads(
          [&](const Allocation& each) { return list_.find_slot(each) != Recording::kNone; });
    }
    std::vector<Operand> reads;
    resource->add_implicit_reads(reads);
    return reads;
  }

  Recording& list_;
  std::vector<bool> written_;
  bool has_parts_ = false;
  std::map<const Resource*, Source> sources_;
  std::vector<const Resource*> used_;  // By the current command.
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
  }
  return whole;
}

}  // namespace plait::detail
