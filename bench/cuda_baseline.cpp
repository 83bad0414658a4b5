#include "cuda_baseline.hpp"

#include <dlfcn.h>

#include <array>
#include <stdexcept>

#include "embedded/cuda_baseline_ptx.hpp"
#include "embedded/cuda_chains.hpp"

namespace plait::bench {
namespace {

constexpr unsigned kThreads = 256;
constexpr unsigned kBlocks = kElements / kThreads;

}  // namespace

void* cuda_symbol(const char* name) {
  static void* const library = dlopen("libcuda.so.1", RTLD_NOW);
  void* symbol = library != nullptr ? dlsym(library, name) : nullptr;
  if (symbol == nullptr) throw std::runtime_error(std::string("the driver lacks ") + name);
  return symbol;
}

void check_cuda(CUresult result, const char* name) {
  if (result != CUDA_SUCCESS)
    throw std::runtime_error(name + (" returned " + std::to_string(result)));
}

void use_cuda() {
  CUcontext context = nullptr;
  CUDA_CALL(cuDevicePrimaryCtxRetain, &context, 0);
  CUDA_CALL(cuCtxSetCurrent, context);
}

Kernel spinning_kernel(const Device& device) {
  return device.compile(embedded::cuda_chains()).kernel("bump");
}

Kernel spreading_kernel(const Device& device) {
  return device.compile(embedded::cuda_chains()).kernel("spread");
}

HandMade::HandMade(Chains& chains, int spin) : chains_(chains), spin_(spin) {
  use_cuda();
  CUDA_CALL(cuModuleLoadData, &module_, embedded::cuda_baseline_ptx().data());
  CUDA_CALL(cuModuleGetFunction, &function_, module_,
            chains.reads() == Chains::Reads::neighbours ? "spread" : "bump");
  CUDA_CALL(cuStreamCreate, &stream_, CU_STREAM_NON_BLOCKING);
  for (const auto& buffer : chains.buffers())
    addresses_.push_back(reinterpret_cast<CUdeviceptr>(buffer.native()));
}

HandMade::~HandMade() {
  for (CUgraphExec graph : graphs_) CUDA_CALL(cuGraphExecDestroy, graph);

  CUDA_CALL(cuStreamDestroy, stream_);
  CUDA_CALL(cuModuleUnload, module_);
}

std::array<void*, 3> HandMade::arguments_of(std::size_t index, Wait& wait) {
  CUdeviceptr* read = &addresses_[index % addresses_.size()];
  if (chains_.reads() == Chains::Reads::own_element) return {read, &spin_, &wait};
  return {read, &addresses_[(index + chains_.size()) % addresses_.size()], &wait};
}

HandMade::Call HandMade::on_one_stream(std::size_t dispatches) {
  return [this, dispatches] {
    const CUlaunchConfig config = {kBlocks, 1, 1, kThreads, 1, 1, 0, stream_, nullptr, 0};
    for (std::size_t index = 0; index < dispatches; ++index) {
      Wait wait = Wait::none;
      std::array<void*, 3> arguments = arguments_of(index, wait);
      CUDA_CALL(cuLaunchKernelEx, &config, function_, arguments.data(), nullptr);
    }
    CUDA_CALL(cuStreamSynchronize, stream_);
    chains_.count(dispatches);
  };
}

HandMade::Call HandMade::graph(std::size_t distance, bool programmatic) {
  return make_graph(distance,
                    [=](std::size_t) { return programmatic ? Wait::at_entry : Wait::none; });
}

HandMade::Call HandMade::graph_by_level() {
  return make_graph(1, [this](std::size_t index) {
    return index % chains_.size() == 0 ? Wait::at_entry : Wait::at_exit;
  });
}

HandMade::Call HandMade::make_graph(std::size_t distance,
                                    const std::function<Wait(std::size_t)>& wait_of) {
  CUgraph graph = nullptr;
  CUDA_CALL(cuGraphCreate, &graph, 0);
  std::vector<CUgraphNode> nodes(kDispatches);
  for (std::size_t index = 0; index < kDispatches; ++index) {
    Wait wait = wait_of(index);
    std::array<void*, 3> arguments = arguments_of(index, wait);
    const CUDA_KERNEL_NODE_PARAMS launch = {function_, kBlocks,         1, 1, kThreads, 1, 1,
                                            0,         arguments.data()};
    CUDA_CALL(cuGraphAddKernelNode, &nodes[index], graph, nullptr, 0, &launch);
    if (index < distance) continue;
    CUgraphEdgeData edge = {};
    if (wait != Wait::none) {
      edge.from_port = CU_GRAPH_KERNEL_NODE_PORT_PROGRAMMATIC;
      edge.type = CU_GRAPH_DEPENDENCY_TYPE_PROGRAMMATIC;
    }
    CUDA_CALL(cuGraphAddDependencies, graph, &nodes[index - distance], &nodes[index], &edge, 1);
  }
  CUgraphExec exec = nullptr;
  CUDA_CALL(cuGraphInstantiate, &exec, graph, 0);
  CUDA_CALL(cuGraphDestroy, graph);
  graphs_.push_back(exec);
  return [this, exec] {
    CUDA_CALL(cuGraphLaunch, exec, stream_);
    CUDA_CALL(cuStreamSynchronize, stream_);
    chains_.count();
  };
}

}  // namespace plait::bench
