// One device of HIP, with the runtime's call for each thing that cuda_like/ asks of one.
#pragma once

#include "backends/rocm/provider.hpp"
#include "backends/rocm/runtime.hpp"

namespace plait::rocm {

using cuda_like::Address;
using cuda_like::KernelLaunch;

class Context final : public cuda_like::Context {
 public:
  Context(int device, std::string arch, std::size_t shared_bytes_of_group, Compile compile);
  ~Context() override;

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
  void launch(NativeExec exec, NativeStream stream) const override;

 private:
  Outer enter() const noexcept override;
  void leave(Outer outer) const noexcept override;
  NativeEvent create_event() const override;

  std::string arch_;
  std::size_t shared_bytes_of_group_;
  Compile compile_;
  mutable std::mutex streams_mutex_;
  mutable std::vector<NativeStream>
      spare_streams_;  // Idle ones. It has room for all that it keeps.
};

}  // namespace plait::rocm
