// A device's primary context, with the driver's call for each thing that cuda_like/ asks of one.
#pragma once

#include "backends/common/built_ins.hpp"
#include "backends/cuda/driver.hpp"
#include "backends/cuda_like/context.hpp"

namespace plait::cuda {

using cuda_like::Address;
using cuda_like::KernelLaunch;
using cuda_like::NativeEvent;
using cuda_like::NativeExec;
using cuda_like::NativeFunction;
using cuda_like::NativeGraph;
using cuda_like::NativeModule;
using cuda_like::NativeNode;
using cuda_like::NativeStream;

inline CUstream raw(NativeStream stream) { return reinterpret_cast<CUstream>(stream); }
inline CUevent raw(NativeEvent event) { return reinterpret_cast<CUevent>(event); }
inline CUmodule raw(NativeModule module) { return reinterpret_cast<CUmodule>(module); }
inline CUfunction raw(NativeFunction function) { return reinterpret_cast<CUfunction>(function); }
inline CUgraph raw(NativeGraph graph) { return reinterpret_cast<CUgraph>(graph); }
inline CUgraphNode raw(NativeNode node) { return reinterpret_cast<CUgraphNode>(node); }
inline CUgraphExec raw(NativeExec exec) { return reinterpret_cast<CUgraphExec>(exec); }

/// Whether a device may start a kernel while its predecessor runs (programmatic dependent launch).
/// That takes compute capability 9.0, and `hopper` in the capability mask.
enum class EarlyLaunch : bool { off, on };

class Context final : public cuda_like::Context {
 public:
  explicit Context(CUdevice device, EarlyLaunch early = EarlyLaunch::off);
  ~Context() override;

  CUcontext handle() const { return handle_; }
  hal::Artifact built_in(BuiltIn kernel) const;

  Address allocate(bool on_host, std::size_t bytes) const override;
  void release(bool on_host, Address memory) const noexcept override;
  cuda_like::Located locate(void* pointer) const override;
  void copy(Address to, Address from, std::size_t bytes, NativeStream stream) const override;
  void write(std::span<const cuda_like::WordWrite> words, NativeStream stream) const override;

  NativeStream create_stream() const override;
  void destroy(NativeStream stream) const noexcept override;
  bool owns(NativeStream stream) const override;
  void record(NativeEvent event, NativeStream stream) const override;
  void follow(NativeStream stream, NativeEvent event) const override;
  void join_all_streams(NativeStream stream, NativeEvent first, NativeEvent second) const override;
  bool is_done(NativeStream stream) const override;
  bool is_done(NativeEvent event) const override;
  void wait(NativeStream stream) const override;
  void wait(NativeEvent event) const override;
  void wait_for_all_streams() const override;

  NativeModule load(const hal::Artifact& artifact) const override;
  void destroy(NativeModule module) const noexcept override;
  NativeFunction find(NativeModule module, const std::string& symbol) const override;
  std::vector<std::size_t> parameter_sizes(const hal::Artifact& artifact, NativeModule module,
                                           NativeFunction function, bool layered) const override;
  cuda_like::FunctionLimits limits_of(NativeFunction function) const override;
  void grant_shared_memory(NativeFunction function, std::uint32_t bytes) const override;
  bool waits_at_entry(const hal::Artifact& artifact) const override;
  void launch(const KernelLaunch& kernel, NativeStream stream, bool early) const override;
  std::uint64_t ticks_per_millisecond() const override;

  void begin_capture(NativeStream stream) const override;
  NativeGraph end_capture(NativeStream stream) const override;
  bool is_being_captured(NativeStream stream) const override;
  NativeGraph graph_of_capture(NativeStream stream) const override;
  void keep_with(NativeGraph graph, void* held, void (*let_go)(void*)) const override;

  NativeGraph create_graph() const override;
  void destroy(NativeGraph graph) const noexcept override;
  NativeNode add_kernel(NativeGraph graph, const KernelLaunch& kernel) const override;
  NativeNode add_child(NativeGraph graph, NativeGraph child) const override;
  NativeNode add_join(NativeGraph graph) const override;
  void add_edges(NativeGraph graph, std::span<const cuda_like::Edge> edges) const override;
  NativeExec instantiate(NativeGraph graph) const override;
  void destroy(NativeExec exec) const noexcept override;
  bool patch(NativeExec exec, NativeNode node, const KernelLaunch& to) const override;
  bool patch(NativeExec exec, NativeNode node, NativeGraph child) const override;
  void launch(NativeExec exec, NativeStream stream) const override;

 private:
  Outer enter() const noexcept override;
  void leave(Outer outer) const noexcept override;
  NativeEvent create_event() const override;

  EarlyLaunch early_;
  CUcontext handle_ = nullptr;
};

}  // namespace plait::cuda
