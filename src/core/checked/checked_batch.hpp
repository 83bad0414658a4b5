// A batch with its checks, and the memory that they need.
//
// A kernel that does not check its own indices runs on copies of its views, each between two guard
// zones: the bytes next to the view itself may be another command's to write. Afterwards the zones
// and the read-only copies are inspected, and the rest is copied back. The inspections' reports are
// zeroed by the first command, and brought to the host by the last.
#pragma once

#include <atomic>
#include <memory>
#include <optional>
#include <vector>

#include <plait/error.hpp>
#include <plait/hal/device.hpp>

namespace plait::detail {

/// What the core holds in place of the back end's kernel.
class WatchedKernel final : public hal::Kernel {
 public:
  WatchedKernel(std::shared_ptr<const hal::Artifact> outer, std::unique_ptr<hal::Kernel> made,
                const hal::Kernel* inspects)
      : Kernel(std::move(outer)), inner(std::move(made)), inspector(inspects) {
    least_bytes = inner->least_bytes;
  }

  const std::unique_ptr<hal::Kernel> inner;
  const hal::Kernel* const inspector;        ///< Of its guard zones.
  mutable std::atomic<bool> warned = false;  ///< That a view of it is too large for them.
};

/// Whether it takes a dense view of a buffer.
bool can_guard(const Parameter& parameter);

/// One place among the reports, and what it is about.
struct Finding {
  enum class Kind : std::uint8_t { before, after, read_only };

  Kind kind;
  std::uint32_t command;  ///< Of the original batch.
  std::uint64_t at;       ///< In the reports.
  std::uint32_t parameter = 0;
  std::int64_t first_byte = 0;  ///< That was inspected, counted from the view's.
};

/// `report` is the finding's bytes, whose first word is not zero.
Error mistake_of(const Finding& finding, const std::byte* report, const hal::Batch& original);

class CheckedBatch {
 public:
  static constexpr std::uint32_t kNone = hal::Graph::kJoin;

  explicit CheckedBatch(hal::Device& device) : device_(device) {}

  /// Whether it dispatches a WatchedKernel.
  static bool is_needed(const hal::Batch& original);
  /// The memory that its guard zones and copies will hold until it has run.
  static std::uint64_t copy_bytes(const hal::Batch& original, hal::Device& device);
  /// What to submit in place of `original`. It lasts until the next call. Throws out_of_memory.
  const hal::Batch& prepare(const hal::Batch& original);
  /// Once that has run: of the earliest command that made one.
  std::optional<Error> first_mistake(const hal::Batch& original) const;

  /// The command of the original that this one of its own serves, or kNone if it serves all.
  std::uint32_t origin(std::uint32_t command) const { return origins_[command]; }
  /// Of the batch that it was last prepared for.
  std::uint64_t replay() const { return replay_; }
  std::size_t memory_bytes() const;

 private:
  class Writer;

  hal::Device& device_;
  std::unique_ptr<hal::Memory> reports_, host_reports_, copies_;
  hal::Graph graph_;
  std::vector<hal::Command> commands_;
  std::vector<std::uint32_t> origins_;
  std::vector<hal::Binding> bindings_;
  std::vector<std::byte> data_;
  std::vector<Finding> findings_;
  hal::Batch batch_;
  std::uint64_t replay_ = 0;
};

}  // namespace plait::detail
