// One device of a runtime that works as CUDA's does: with streams, events, modules and graphs.
//
// This folder has all the logic of the CUDA and ROCm back ends. Each of those implements Context,
// whose functions are single calls of its runtime, and says in a Platform what suits that runtime.
#pragma once

#include <cstddef>
#include <cstdint>
#include <mutex>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include <plait/hal/kernel.hpp>

#include "backends/common/grid.hpp"

namespace plait::cuda_like {

using Address = std::uint64_t;
// The runtime's own handles.
using NativeStream = struct OpaqueStream*;
using NativeEvent = struct OpaqueEvent*;
using NativeModule = struct OpaqueModule*;
using NativeFunction = struct OpaqueFunction*;
using NativeGraph = struct OpaqueGraph*;
using NativeNode = struct OpaqueNode*;
using NativeExec = struct OpaqueExec*;  ///< An instantiated graph.

struct Platform {
  const char* name;     ///< "CUDA", for messages.
  const char* backend;  ///< "cuda".
  /// How many streams the direct launches of a batch spread over, and how many chains a graph has.
  std::uint32_t direct_lanes, graph_lanes;
  /// What a graph costs however small it is, counted in nodes.
  std::size_t nodes_per_graph;
  /// Whether the arguments of an instantiated graph may be changed. If not, a graph serves only the
  /// arguments that it was made with.
  bool patches_graphs;
  /// Whether a thread of the transfer kernel goes on to later cells. If not, a large grid has rows.
  bool transfer_loops;
};

struct KernelLaunch {
  NativeFunction function;
  GroupCounts groups, group_size;
  std::uint32_t shared_bytes;
  void** parameters;
};

struct Edge {
  NativeNode from, to;
  bool early;  ///< `to` may start while `from` runs. Both wait at their entry.
};

struct WordWrite {
  Address address;
  std::uint32_t value;
};

/// What the runtime knows of a pointer.
struct Located {
  Address address = 0;  ///< Zero if kernels cannot address it.
  bool on_host = false;
  std::optional<int> ordinal = {};  ///< Of the device that has the memory, if only one does.
  Address start = 0;                ///< Of its allocation, whose size is zero if it is unknown.
  std::size_t size = 0;
};

struct FunctionLimits {
  std::uint64_t group_threads;
  std::uint64_t fixed_shared_bytes;  ///< What its code declares.
  std::uint64_t most_shared_bytes;   ///< Of the device, for one group.
};

/// Every object that has a handle to destroy shares it. All virtual functions need a Scope. They
/// throw device_lost once the runtime can no longer be used, and are thread-safe.
class Context {
 public:
  /// What the thread had before a Scope, in the runtime's terms.
  struct Outer {
    int device = 0, capture_mode = 0;
    bool changed = false;
  };
  /// Makes the context current, and restores the caller's. Meanwhile, this thread's calls do not
  /// spoil a stream capture that another thread has under way.
  class Scope {
   public:
    explicit Scope(const Context& context) noexcept : context_(context), outer_(context.enter()) {}
    Scope(const Scope&) = delete;
    Scope& operator=(const Scope&) = delete;
    ~Scope() { context_.leave(outer_); }

   private:
    const Context& context_;
    Outer outer_;
  };

  Context(const Platform& kind, int number) : platform(kind), ordinal(number) {}
  Context(const Context&) = delete;
  Context& operator=(const Context&) = delete;
  virtual ~Context() = default;

  /// Events are pooled.
  NativeEvent take_event();
  void give_back(NativeEvent event);

  /// Zero if memory has run out. Host memory is pinned, and has the same address for kernels.
  virtual Address allocate(bool on_host, std::size_t bytes) const = 0;
  virtual void release(bool on_host, Address memory) const noexcept = 0;
  virtual Located locate(void* pointer) const = 0;
  virtual void copy(Address to, Address from, std::size_t bytes, NativeStream stream) const = 0;
  /// It takes at most three.
  virtual void write(std::span<const WordWrite> words, NativeStream stream) const = 0;

  virtual NativeStream create_stream() const = 0;
  virtual void destroy(NativeStream stream) const noexcept = 0;
  virtual bool owns(NativeStream stream) const = 0;
  virtual void record(NativeEvent event, NativeStream stream) const = 0;
  /// Makes the stream's later work wait for the event.
  virtual void follow(NativeStream stream, NativeEvent event) const = 0;
  /// Makes the stream follow all that the device has queued, and the device's later work follow the
  /// stream. The events are scratch.
  virtual void join_all_streams(NativeStream stream, NativeEvent first,
                                NativeEvent second) const = 0;
  virtual bool is_done(NativeStream stream) const = 0;
  virtual bool is_done(NativeEvent event) const = 0;
  virtual void wait(NativeStream stream) const = 0;
  virtual void wait(NativeEvent event) const = 0;
  virtual void wait_for_all_streams() const = 0;

  /// Throws compile_failed for code that the runtime refuses.
  virtual NativeModule load(const hal::Artifact& artifact) const = 0;
  virtual void destroy(NativeModule module) const noexcept = 0;
  /// Null if the module lacks it.
  virtual NativeFunction find(NativeModule module, const std::string& symbol) const = 0;
  /// In bytes. `function` is the artifact's entry, or with `layered` its layered twin.
  virtual std::vector<std::size_t> parameter_sizes(const hal::Artifact& artifact,
                                                   NativeModule module, NativeFunction function,
                                                   bool layered) const = 0;
  virtual FunctionLimits limits_of(NativeFunction function) const = 0;
  virtual void grant_shared_memory(NativeFunction /*function*/, std::uint32_t /*bytes*/) const {}
  /// Whether the kernel waits for its predecessor before it touches memory, and so may start early.
  virtual bool waits_at_entry(const hal::Artifact& /*artifact*/) const { return false; }
  /// With `early`, it may start before the stream's last kernel has ended.
  virtual void launch(const KernelLaunch& kernel, NativeStream stream, bool early) const = 0;
  /// Of the clock whose time a kernel stores as its stamp.
  virtual std::uint64_t ticks_per_millisecond() const = 0;

  virtual void begin_capture(NativeStream stream) const = 0;
  virtual NativeGraph end_capture(NativeStream stream) const = 0;
  virtual bool is_being_captured(NativeStream stream) const = 0;
  /// The graph that the stream is being captured into. Null if that capture has failed.
  virtual NativeGraph graph_of_capture(NativeStream stream) const = 0;
  /// Calls let_go(held) once, when neither the graph nor anything made of it can run, even if this
  /// throws. That call may come on a thread that must not use the runtime.
  virtual void keep_with(NativeGraph graph, void* held, void (*let_go)(void*)) const = 0;

  virtual NativeGraph create_graph() const = 0;
  virtual void destroy(NativeGraph graph) const noexcept = 0;
  virtual NativeNode add_kernel(NativeGraph graph, const KernelLaunch& kernel) const = 0;
  /// It copies `child`.
  virtual NativeNode add_child(NativeGraph graph, NativeGraph child) const = 0;
  virtual NativeNode add_join(NativeGraph graph) const = 0;
  virtual void add_edges(NativeGraph graph, std::span<const Edge> edges) const = 0;
  virtual NativeExec instantiate(NativeGraph graph) const = 0;
  /// Launches that are under way still run.
  virtual void destroy(NativeExec exec) const noexcept = 0;
  /// These two return false if the graph has to be built again for that.
  virtual bool patch(NativeExec /*exec*/, NativeNode /*node*/, const KernelLaunch& /*to*/) const {
    return false;
  }
  virtual bool patch(NativeExec /*exec*/, NativeNode /*node*/, NativeGraph /*child*/) const {
    return false;
  }
  virtual void launch(NativeExec exec, NativeStream stream) const = 0;

  const Platform& platform;
  const int ordinal;

 protected:
  virtual Outer enter() const noexcept = 0;
  virtual void leave(Outer outer) const noexcept = 0;
  virtual NativeEvent create_event() const = 0;
  /// For the derived destructor, which destroys them.
  const std::vector<NativeEvent>& spare_events() const { return events_; }

 private:
  std::mutex mutex_;
  std::vector<NativeEvent> events_;
};

}  // namespace plait::cuda_like
