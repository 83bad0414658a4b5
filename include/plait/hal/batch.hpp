// The back-end contract, part 2: a validated, scheduled list as plain data.
//
// The order is given twice over. Back ends with barriers run one level after another; back ends
// that run a graph follow each node's predecessors. Either is enough.
#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <functional>
#include <span>
#include <vector>

#include <plait/hal/kernel.hpp>
#include <plait/shape.hpp>

namespace plait::hal {

enum class Heap {
  device,
  shared,  ///< Kernels and the host both address it. Only where Traits::shared_memory.
  /// The host addresses it. It is only ever one side of a copy, never both, and a batch never reads
  /// what an unfinished one writes there.
  staging,
};

/// One allocation from the system. Back ends derive from it and free it in the destructor, which
/// runs on any thread once no batch uses it. The core carves many buffers out of one.
struct Memory {
  virtual ~Memory() = default;

  Heap heap = Heap::device;
  std::size_t bytes = 0;
  /// What argument blocks hold for its first byte: not zero, and a multiple of 256. A back end
  /// without addresses may pick any, and subtract it again.
  std::uint64_t address = 0;
  std::byte* host = nullptr;  ///< Null unless the host can address it.
};

/// What is bound as a whole: a texture or a view of one, a sampler, a surface, an acceleration
/// structure. It is a Memory only so that a Binding can name it, whose range then means nothing.
struct Object : Memory {
  std::uint64_t handle = 0;  ///< What a shader finds it by, if the back end needs such a thing.
  std::uint64_t id = 0;      ///< Set by the core. It is never used again, so caches can key on it.
};

/// The bytes [offset, offset + bytes) of a Memory, which bound what one operand touches. Neither is
/// aligned to anything, `bytes` may be zero, and bindings of one command may overlap.
struct Binding {
  Memory* memory;
  std::uint64_t offset, bytes;
  Access access;
};

enum class Op : std::uint8_t {
  none,  ///< Never part of a graph.
  /// Data: the argument block. Bindings: each parameter that is no value, in order, then the three
  /// counts of an indirect grid, then what it reaches through handles or structures. `groups` is
  /// never zero, and may be past the API's limit.
  dispatch,
  copy,    ///< Data: a Transfer. Bindings: from, to. They share no byte, but may interleave.
  fill,    ///< Data: a Transfer, then its pattern. Bindings: to.
  native,  ///< Only with Interop. Bindings: what it declared.
  // Only with Raster; see raster.hpp.
  clear_texture,
  copy_texture,
  downsample,
  render,
  present,
  build,  ///< Of an acceleration structure; see rays.hpp.
  // Only with Loops; see loops.hpp. Bindings: the condition, then all that the body uses.
  repeat,
  when,
  end,  ///< Follows the commands of a body. Never part of a graph.
};

constexpr bool is_loop(Op op) { return op == Op::repeat || op == Op::when; }

/// Runs of bytes, one for each index within `extent`; rank 0 is a single run. Nothing is aligned,
/// nothing is empty, and neighbouring bytes must stay untouched.
struct Transfer {
  std::uint64_t from, to;  ///< Addresses of the first run. A fill has no `from`.
  std::uint64_t run;       ///< Bytes in each.
  std::uint32_t rank;
  /// A fill repeats this many bytes, which divide `run`. It is 1, 2 or 4 where it can be,
  /// and at most 64.
  std::uint32_t pattern_bytes;
  std::array<std::uint64_t, kMaxRank> extent;                 ///< Outermost first.
  std::array<std::int64_t, kMaxRank> from_stride, to_stride;  ///< In bytes; any sign.

  std::uint64_t runs() const {
    std::uint64_t count = 1;
    for (std::uint32_t axis = 0; axis < rank; ++axis) count *= extent[axis];
    return count;
  }
  /// Calls visit(from_offset, to_offset), in bytes from the first run, for the runs [first, last).
  template <class Visit>
  void for_each_run(std::uint64_t first, std::uint64_t last, const Visit& visit) const {
    std::array<std::uint64_t, kMaxRank> index = {};
    std::int64_t source = 0;
    std::int64_t target = 0;
    auto advance = [&](std::uint32_t axis, std::uint64_t steps) {
      index[axis] += steps;
      source += static_cast<std::int64_t>(steps) * from_stride[axis];
      target += static_cast<std::int64_t>(steps) * to_stride[axis];
    };
    std::uint64_t rest = first;
    for (std::uint32_t axis = rank; axis-- > 0; rest /= extent[axis]) {
      advance(axis, rest % extent[axis]);
    }
    for (std::uint64_t at = first; at < last; ++at) {
      visit(source, target);
      for (std::uint32_t axis = rank; axis-- > 0;) {
        advance(axis, 1);
        if (index[axis] < extent[axis]) break;
        advance(axis, 0 - extent[axis]);
      }
    }
  }
};

struct NativeCall {
  std::function<void(void* stream)> enqueue;  ///< May throw.
  bool capturable = false;
  std::uint64_t id = 0;  ///< Equal only for the same function with the same uses.
};

struct Command {
  const Kernel* kernel;      ///< Of a dispatch.
  const NativeCall* native;  ///< Of a native command.
  std::uint64_t data_offset;
  std::uint32_t data_bytes;
  std::uint32_t first_binding, binding_count;
  std::array<std::uint32_t, 3> groups;
  Op op;
  bool inserted;  ///< The core added it, so messages do not count it among the list's commands.
};

/// A 128-bit hash, wide enough to stand for what it was made of.
struct Digest {
  std::uint64_t low = 0, high = 0;
  friend bool operator==(const Digest&, const Digest&) = default;
  struct Hash {
    std::size_t operator()(const Digest& digest) const { return digest.low; }
  };
};

struct Graph {
  /// A node that runs nothing. It stands for all its predecessors, where many depend on many.
  static constexpr std::uint32_t kJoin = 0xffffffff;
  struct Node {
    std::uint32_t command;  ///< An index into Batch::commands, or kJoin.
    std::uint32_t first_edge, edge_count;
  };

  struct Body {
    std::uint32_t command;  ///< An Op::repeat or an Op::when among the nodes.
    const Graph* graph;     ///< It is not empty.
  };

  std::vector<Node> nodes;           ///< By level. Every node comes after its predecessors.
  std::vector<std::uint32_t> edges;  ///< Predecessors, as indices into `nodes`.
  /// Level i is nodes [level_ends[i - 1], level_ends[i]). Its commands are independent.
  std::vector<std::uint32_t> level_ends;
  /// Of the above and of each command's op and kernel; not of addresses, extents or values.
  Digest shape;
  std::vector<Body> bodies = {};  ///< By rising command. Each has a shape of its own.

  std::span<const std::uint32_t> predecessors(std::size_t node) const {
    return {edges.data() + nodes[node].first_edge, nodes[node].edge_count};
  }
  /// Null unless the command is a loop.
  const Graph* body_of(std::uint32_t command) const {
    const auto found = std::ranges::lower_bound(bodies, command, {}, &Body::command);
    return found != bodies.end() && found->command == command ? found->graph : nullptr;
  }
  /// Calls visit(command) for each node that is no join, and then for those of the bodies.
  template <class Visit>
  void for_each_command(const Visit& visit) const {
    for (const Node& node : nodes) {
      if (node.command != kJoin) visit(node.command);
    }
    for (const Body& body : bodies) body.graph->for_each_command(visit);
  }
};

class Stream;

/// It and all that it points to stay valid and unchanged until its fence is done. It is not empty.
struct Batch {
  const Graph* graph = nullptr;
  std::span<const Command> commands;  ///< Only those that `graph` names are to be run.
  std::span<const Binding> all_bindings;
  std::span<const std::byte> all_data;  ///< Each command's data is 16-aligned.
  /// Not zero for a list that will come back, so it is worth lowering at once. Two batches with the
  /// same value have the same commands, arguments and all.
  std::uint64_t replay = 0;
  Stream* stream = nullptr;  ///< Only with Interop: where it must run, if anywhere.
  /// What its ReportArguments point to, if it has any. No other unfinished batch has these bytes.
  Binding report = {};
  /// Zero, or the same for all replays that differ only in where they report.
  std::uint64_t program = 0;

  const std::byte* data(const Command& command) const { return &all_data[command.data_offset]; }
  std::span<const Binding> bindings(const Command& command) const {
    return all_bindings.subspan(command.first_binding, command.binding_count);
  }
  const GridHeader& header(const Command& command) const {
    return *reinterpret_cast<const GridHeader*>(data(command));
  }
  const Transfer& transfer(const Command& command) const {
    return *reinterpret_cast<const Transfer*>(data(command));
  }
  std::span<const std::byte> pattern(const Command& command) const {
    return {data(command) + sizeof(Transfer), transfer(command).pattern_bytes};
  }
};

}  // namespace plait::hal
