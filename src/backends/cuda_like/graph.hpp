// One segment as an instantiated graph.
//
// Each batch has another report, and patching every node for that would cost more than the launch.
// So the nodes point to the graph's own relay, a shader::Report that forwards to the batch's, and
// number their commands from the first that reports.
#pragma once

#include <array>
#include <memory>
#include <optional>
#include <vector>

#include "backends/cuda_like/fold.hpp"
#include "backends/cuda_like/launch.hpp"
#include "backends/cuda_like/stamps.hpp"

namespace plait::cuda_like {

/// Equal only for ranges of one shape whose graphs need no patching to serve each other.
hal::Digest digest_arguments(const Batch& batch, NodeRange range, hal::Digest shape);

/// Only one thread may use it at a time, and the context must be current.
class Graph {
 public:
  /// Copies what it needs from the batch, so instantiate() may run after the batch is gone. The
  /// exception is a range with native commands, whose functions are not copied.
  Graph(std::shared_ptr<Context> context, const Batch& batch, NodeRange range,
        const Functions& functions);
  Graph(const Graph&) = delete;
  Graph& operator=(const Graph&) = delete;
  ~Graph();

  bool has_native_commands() const { return has_natives_; }
  /// Batch::replay of the batch whose arguments the graph holds now.
  std::uint64_t replay() const { return replay_; }
  void instantiate();
  /// Whether the graph's first command has the same arguments as the range's first. If so, the
  /// others probably match too.
  bool resembles(const Batch& batch, NodeRange range) const;
  /// Patches the nodes whose arguments differ. Launches that are under way keep the old ones.
  /// `batch_stamps` is null unless the graph is timed.
  /// Earlier launches must have ended, or be ahead of `stream`.
  void launch(const Batch& batch, NodeRange range, NativeStream stream, BatchStamps* batch_stamps);
  /// Null if no node reports. It must be held until a launch has ended, as the graph may not be.
  const Stamps& relay() const { return relay_; }

 private:
  struct Node {
    std::shared_ptr<const Function> function;  // Null for a join or a native command.
    LaunchShape shape = {};
    std::size_t data_offset = 0;  // In data_, of that of its commands.
    const hal::NativeCall* native = nullptr;
    std::uint32_t report = 0;   // As in hal::Signature.
    std::uint32_t settled = 0;  // What it prefetches.
    std::uint64_t native_id = 0;
    NativeNode handle = nullptr;
    Address stamp = 0;  // Where the time of its start is stored, or zero.
  };

  hal::ReportArgument first_report(const Batch& batch, NodeRange range) const;
  /// Gives the node the data of its commands, with the relay as their report. Returns whether that
  /// differs from what it had.
  bool take_data(Node& node, const Batch& batch, std::span<const std::uint32_t> layers,
                 std::uint32_t first_command);
  void aim_relay(const hal::ReportArgument& first, NativeStream stream);
  void patch(const Batch& batch, NodeRange range);
  void place_stamps(const Functions& functions);
  void choose_prefetches(const Batch& batch, NodeRange range);
  bool all_wait() const;
  void add_node(Node& node);
  NativeNode add_stamp(std::size_t word);
  void destroy() noexcept;

  std::shared_ptr<Context> context_;
  std::vector<Node> nodes_;
  std::vector<std::byte> data_;
  Folded folded_;
  Stamps relay_;
  std::size_t first_reporting_ = 0;
  std::optional<std::array<std::uint32_t, 3>> aim_;  // What the relay holds after the last launch.
  // These three are set only if the graph is timed.
  std::shared_ptr<const Function> stamper_;
  Stamps stamps_;
  std::vector<std::uint32_t> ends_;  // The word of `stamps_` at which each node ends.
  NativeGraph graph_ = nullptr;
  NativeExec exec_ = nullptr;
  std::uint64_t replay_ = 0;
  std::uint32_t replay_first_ = 0;
  bool has_natives_ = false;
};

}  // namespace plait::cuda_like
