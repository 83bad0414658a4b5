// Adds up one device's work as it retires, which is in the order of its dependencies.
#pragma once

#include <map>
#include <mutex>
#include <string_view>
#include <unordered_map>

#include <plait/hal/timers.hpp>

#include "core/profile/log.hpp"
#include "core/queue/work.hpp"

namespace plait::profiling {

/// What a command needs to know of all the commands before it.
struct Predecessors {
  std::int64_t end = INT64_MIN;  ///< Of the last to finish,
  std::uint32_t slice = kNone;   ///< which is this one.
  std::int64_t path = 0;         ///< The length of their submission's slowest chain,
  std::uint32_t link = kNone;    ///< which ends here.

  void join(const Predecessors& other);
};

/// The chains of one submission.
struct Chains {
  struct Link {
    std::uint32_t previous, row, slice;
    std::int64_t time;
  };

  std::uint64_t epoch = 0;  ///< Differs between profilers, and after each reset.
  std::vector<Link> links;
};

/// What is known of one Work.
struct WorkProfile final : detail::WorkObserver {
  struct Entry {
    std::uint32_t row = kNone, writes = kNone;
    std::uint64_t bytes = 0;
  };

  /// Of work that has an observer.
  static WorkProfile& of(const detail::Work& work) {
    return static_cast<WorkProfile&>(*work.observer);
  }

  void launch_begins() noexcept override;
  void launch_ends() noexcept override;
  void retires(detail::Work& work) noexcept override;

  std::string label;  ///< Empty unless a tool is listening.
  std::int64_t launched = 0, returned = 0;
  // Only if its device is profiled.
  std::shared_ptr<Chains> chains;
  bool ends_list = false;
  std::vector<Entry> entries;                 ///< By node, or the one of a host step.
  std::map<std::uint32_t, Entry> by_command;  ///< Only of a batch with loops.
  Predecessors so_far;                        ///< Includes the work itself, once it has retired.
};

/// Thread-safe.
class Profiler {
 public:
  explicit Profiler(detail::DeviceState& device);

  void prepare(std::span<const std::shared_ptr<detail::Work>> works);
  void retire(detail::Work& work);
  void reset();

  Profile summary(bool by_grid) const;
  std::string events(std::uint32_t process, std::int64_t origin) const;

 private:
  struct HeadingHash {
    std::size_t operator()(const Heading& heading) const;
  };
  struct NameHash : std::hash<std::string_view> {
    using is_transparent = void;
  };

  void calibrate(hal::Device& backend);
  void align(std::span<const hal::Timing> timings, std::int64_t earliest, std::int64_t latest);
  std::uint32_t name_index(std::string_view name);
  std::uint32_t row_index(Heading heading);
  WorkProfile::Entry entry_for(const detail::Work& work, std::uint32_t index);
  void sample_memory(const detail::DeviceState& device);
  Predecessors add(const detail::Work& work, const WorkProfile::Entry& entry, std::int64_t start,
                   std::int64_t end, Predecessors before);
  void add_arrow(std::uint32_t from, std::uint32_t to);
  Predecessors add_batch(const detail::Work& work, Predecessors before);
  Predecessors add_graph(const detail::Work& work, std::span<const hal::Timing> timings,
                         Predecessors before);
  Predecessors add_turns(const detail::Work& work, std::span<const hal::Timing> timings,
                         Predecessors before);
  void end_list(const WorkProfile& last);

  hal::Timers* const timers_;  // Null if the back end has none.
  mutable std::mutex mutex_;
  std::uint64_t epoch_;
  std::int64_t offset_ = 0;  // From the device's clock to the host's.
  Totals totals_;
  Trace trace_;
  std::unordered_map<std::string, std::uint32_t, NameHash, std::equal_to<>> names_;
  std::unordered_map<Heading, std::uint32_t, HeadingHash> rows_;
  std::size_t labels_ = 0;  // Of `names_`, those that were added for a buffer.
  // Scratch.
  std::vector<hal::Timing> by_command_;
  std::vector<Predecessors> by_node_;
};

/// The first buffer with a label that the command writes; empty if there is none.
std::string_view written_label(const detail::Work& work, std::uint32_t command);

}  // namespace plait::profiling
