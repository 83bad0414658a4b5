#include "backends/cuda/context.hpp"

#include <array>
#include <string>
#include <vector>

#include "base/cuda_target.hpp"
#include "base/error.hpp"
#include "base/math.hpp"

namespace plait::cuda {
namespace {

constexpr cuda_like::Platform kCudaPlatform = {.name = "CUDA",
                                               .backend = "cuda",
                                               .direct_lanes = 8,
                                               .graph_lanes = 64,
                                               .nodes_per_graph = 32,
                                               .patches_graphs = true,
                                               .transfer_loops = false};
constexpr const char* kRunning = "running a list";
constexpr const char* kBuilding = "building a graph";

CUDA_KERNEL_NODE_PARAMS node_of(const KernelLaunch& kernel) {
  const auto [x, y, z] = kernel.groups;
  const auto [width, height, depth] = kernel.group_size;
  return {raw(kernel.function), x,       y,       z,      width, height, depth, kernel.shared_bytes,
          kernel.parameters,    nullptr, nullptr, nullptr};
}

bool has_ended(CUresult answer) {
  if (answer == CUDA_ERROR_NOT_READY) return false;
  check(answer, kRunning);
  return true;
}

}  // namespace

Context::Context(CUdevice device, EarlyLaunch early)
    : cuda_like::Context(kCudaPlatform, device), early_(early) {
  if (const CUresult result = driver().cuDevicePrimaryCtxRetain(&handle_, device);
      result != CUDA_SUCCESS) {
    fail(Errc::backend_unavailable, "CUDA cannot open the device: {}", describe(driver(), result));
  }
}

Context::~Context() {
  {
    const Scope scope(*this);
    for (NativeEvent event : spare_events()) driver().cuEventDestroy(raw(event));
  }
  driver().cuDevicePrimaryCtxRelease(ordinal);
}

Context::Outer Context::enter() const noexcept {
  CUstreamCaptureMode mode = CU_STREAM_CAPTURE_MODE_RELAXED;
  driver().cuThreadExchangeStreamCaptureMode(&mode);
  CUcontext current = nullptr;
  driver().cuCtxGetCurrent(&current);
  return {.capture_mode = mode,
          .changed = current != handle_ && driver().cuCtxPushCurrent(handle_) == CUDA_SUCCESS};
}

void Context::leave(Outer outer) const noexcept {
  CUcontext popped = nullptr;
  if (outer.changed) driver().cuCtxPopCurrent(&popped);
  auto mode = static_cast<CUstreamCaptureMode>(outer.capture_mode);
  driver().cuThreadExchangeStreamCaptureMode(&mode);
}

Address Context::allocate(bool on_host, std::size_t bytes) const {
  CUdeviceptr address = 0;
  void* host = nullptr;
  const CUresult result = on_host ? driver().cuMemHostAlloc(&host, bytes, CU_MEMHOSTALLOC_DEVICEMAP)
                                  : driver().cuMemAlloc(&address, bytes);
  if (result == CUDA_ERROR_OUT_OF_MEMORY) return 0;
  check(result, "allocating memory");
  return on_host ? address_of(host) : address;
}

void Context::release(bool on_host, Address memory) const noexcept {
  on_host ? driver().cuMemFreeHost(pointer_at<void>(memory)) : driver().cuMemFree(memory);
}

cuda_like::Located Context::locate(void* pointer) const {
  unsigned type = 0;
  int owner = -1;
  cuda_like::Located found;
  std::array which = {CU_POINTER_ATTRIBUTE_MEMORY_TYPE, CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL,
                      CU_POINTER_ATTRIBUTE_DEVICE_POINTER, CU_POINTER_ATTRIBUTE_RANGE_START_ADDR,
                      CU_POINTER_ATTRIBUTE_RANGE_SIZE};
  std::array<void*, 5> answers = {&type, &owner, &found.address, &found.start, &found.size};
  check(driver().cuPointerGetAttributes(which.size(), which.data(), answers.data(),
                                        address_of(pointer)),
        "looking a pointer up");
  if (type == 0) return {};
  found.on_host = type == CU_MEMORYTYPE_HOST;
  if (type == CU_MEMORYTYPE_DEVICE) found.ordinal = owner;
  return found;
}

void Context::copy(Address to, Address from, std::size_t bytes, NativeStream stream) const {
  check(driver().cuMemcpyAsync(to, from, bytes, raw(stream)), "starting a copy");
}

void Context::write(std::span<const cuda_like::WordWrite> words, NativeStream stream) const {
  std::array<CUstreamBatchMemOpParams, 3> writes = {};
  unsigned count = 0;
  for (const auto& [address, value] : words) {
    auto& one = writes.at(count++).writeValue;
    one = {};
    one.operation = CU_STREAM_MEM_OP_WRITE_VALUE_32;
    one.address = address;
    one.value = value;
  }
  check(driver().cuStreamBatchMemOp(raw(stream), count, writes.data(), 0), "launching a graph");
}

NativeStream Context::create_stream() const {
  CUstream stream = nullptr;
  check(driver().cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING), "creating a stream");
  return reinterpret_cast<NativeStream>(stream);
}

void Context::destroy(NativeStream stream) const noexcept { driver().cuStreamDestroy(raw(stream)); }

bool Context::owns(NativeStream stream) const {
  CUcontext owner = nullptr;
  return driver().cuStreamGetCtx(raw(stream), &owner) == CUDA_SUCCESS && owner == handle_;
}

NativeEvent Context::create_event() const {
  CUevent event = nullptr;
  check(driver().cuEventCreate(&event, CU_EVENT_DISABLE_TIMING), "creating an event");
  return reinterpret_cast<NativeEvent>(event);
}

void Context::record(NativeEvent event, NativeStream stream) const {
  check(driver().cuEventRecord(raw(event), raw(stream)), "recording an event");
}

void Context::follow(NativeStream stream, NativeEvent event) const {
  check(driver().cuStreamWaitEvent(raw(stream), raw(event), 0), "ordering two streams");
}

void Context::join_all_streams(NativeStream stream, NativeEvent first, NativeEvent second) const {
  const char* doing = "ordering all streams";
  check(driver().cuCtxRecordEvent(handle_, raw(first)), doing);
  check(driver().cuStreamWaitEvent(raw(stream), raw(first), 0), doing);
  check(driver().cuEventRecord(raw(second), raw(stream)), doing);
  check(driver().cuCtxWaitEvent(handle_, raw(second)), doing);
}

bool Context::is_done(NativeStream stream) const {
  return has_ended(driver().cuStreamQuery(raw(stream)));
}

bool Context::is_done(NativeEvent event) const {
  return has_ended(driver().cuEventQuery(raw(event)));
}

void Context::wait(NativeStream stream) const {
  check(driver().cuStreamSynchronize(raw(stream)), kRunning);
}

void Context::wait(NativeEvent event) const {
  check(driver().cuEventSynchronize(raw(event)), kRunning);
}

void Context::wait_for_all_streams() const {
  check(driver().cuCtxSynchronize(), "waiting for calls on other libraries' streams");
}

hal::Artifact Context::built_in(BuiltIn kernel) const {
  return built_in_artifact(
      kernel, {hal::Format::cuda, early_ == EarlyLaunch::on ? "compute_90" : "compute_75"});
}

NativeModule Context::load(const hal::Artifact& artifact) const {
  std::string log(4096, '\0');
  std::array options = {CU_JIT_ERROR_LOG_BUFFER, CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES};
  std::array<void*, 2> values = {log.data(), pointer_at<void>(log.size() - 1)};
  CUmodule module = nullptr;
  const CUresult loaded = driver().cuModuleLoadDataEx(&module, artifact.code.data(), options.size(),
                                                      options.data(), values.data());
  if (loaded == CUDA_ERROR_UNSUPPORTED_PTX_VERSION) {
    fail(Errc::compile_failed,
         "kernel '{}' is PTX from a newer CUDA toolkit than NVIDIA's driver accepts; update the "
         "driver, or compile it with an older toolkit\n{}",
         artifact.name, log.c_str());
  }
  try {
    check(loaded, "loading it");
  } catch (const Error& error) {
    if (error.code() != Errc::execution_failed) throw;
    fail(Errc::compile_failed, "kernel '{}': {}\n{}", artifact.name, error.what(), log.c_str());
  }
  return reinterpret_cast<NativeModule>(module);
}

void Context::destroy(NativeModule module) const noexcept { driver().cuModuleUnload(raw(module)); }

NativeFunction Context::find(NativeModule module, const std::string& symbol) const {
  CUfunction function = nullptr;
  const CUresult found = driver().cuModuleGetFunction(&function, raw(module), symbol.c_str());
  if (found == CUDA_ERROR_NOT_FOUND) return nullptr;
  check(found, "loading a kernel");
  return reinterpret_cast<NativeFunction>(function);
}

std::vector<std::size_t> Context::parameter_sizes(const hal::Artifact& /*artifact*/,
                                                  NativeModule /*module*/, NativeFunction function,
                                                  bool /*layered*/) const {
  std::vector<std::size_t> sizes;
  for (std::size_t offset = 0, size = 0;
       driver().cuFuncGetParamInfo(raw(function), sizes.size(), &offset, &size) == CUDA_SUCCESS;) {
    sizes.push_back(size);
  }
  return sizes;
}

cuda_like::FunctionLimits Context::limits_of(NativeFunction function) const {
  const auto read = [&](CUfunction_attribute which) {
    int value = 0;
    check(driver().cuFuncGetAttribute(&value, which, raw(function)), "reading a kernel's needs");
    return static_cast<std::uint64_t>(value);
  };
  return {read(CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK), read(CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES),
          static_cast<std::uint64_t>(
              attribute(ordinal, CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN))};
}

void Context::grant_shared_memory(NativeFunction function, std::uint32_t bytes) const {
  check(driver().cuFuncSetAttribute(raw(function), CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES,
                                    static_cast<int>(bytes)),
        "granting shared memory");
}

bool Context::waits_at_entry(const hal::Artifact& artifact) const {
  return early_ == EarlyLaunch::on && artifact.generated &&
         cuda_generation(artifact.target.arch) >= kCudaFirstWithEntryWait;
}

void Context::launch(const KernelLaunch& kernel, NativeStream stream, bool early) const {
  CUlaunchAttribute overlap = {};
  overlap.id = CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION;
  overlap.value.programmaticStreamSerializationAllowed = 1;
  const auto [x, y, z] = kernel.groups;
  const auto [width, height, depth] = kernel.group_size;
  const CUlaunchConfig config = {
      x, y, z, width, height, depth, kernel.shared_bytes, raw(stream), &overlap, early ? 1U : 0U};
  check(driver().cuLaunchKernelEx(&config, raw(kernel.function), kernel.parameters, nullptr),
        "launching a kernel");
}

std::uint64_t Context::ticks_per_millisecond() const { return 1'000'000; }

void Context::begin_capture(NativeStream stream) const {
  check(driver().cuStreamBeginCapture(raw(stream), CU_STREAM_CAPTURE_MODE_RELAXED),
        "capturing a native command");
}

NativeGraph Context::end_capture(NativeStream stream) const {
  CUgraph graph = nullptr;
  check(driver().cuStreamEndCapture(raw(stream), &graph), "capturing a native command");
  return reinterpret_cast<NativeGraph>(graph);
}

// The question itself fails for the legacy stream while a stream that it waits for is captured.
bool Context::is_being_captured(NativeStream stream) const {
  CUstreamCaptureStatus status = CU_STREAM_CAPTURE_STATUS_NONE;
  const CUresult result = driver().cuStreamIsCapturing(raw(stream), &status);
  if (result == CUDA_ERROR_STREAM_CAPTURE_IMPLICIT) return true;
  check(result, "looking at a stream");
  return status != CU_STREAM_CAPTURE_STATUS_NONE;
}

NativeGraph Context::graph_of_capture(NativeStream stream) const {
  CUstreamCaptureStatus status = CU_STREAM_CAPTURE_STATUS_NONE;
  CUgraph graph = nullptr;
  check(driver().cuStreamGetCaptureInfo(raw(stream), &status, nullptr, &graph, nullptr, nullptr,
                                        nullptr),
        "joining a stream's capture");
  return status == CU_STREAM_CAPTURE_STATUS_ACTIVE ? reinterpret_cast<NativeGraph>(graph) : nullptr;
}

void Context::keep_with(NativeGraph graph, void* held, void (*let_go)(void*)) const {
  CUuserObject object = nullptr;
  CUresult result =
      driver().cuUserObjectCreate(&object, held, let_go, 1, CU_USER_OBJECT_NO_DESTRUCTOR_SYNC);
  if (result == CUDA_SUCCESS) {
    result = driver().cuGraphRetainUserObject(raw(graph), object, 1, 0);
    driver().cuUserObjectRelease(object, 1);
  } else {
    let_go(held);
  }
  check(result, "joining a stream's capture");
}

NativeGraph Context::create_graph() const {
  CUgraph graph = nullptr;
  check(driver().cuGraphCreate(&graph, 0), kBuilding);
  return reinterpret_cast<NativeGraph>(graph);
}

void Context::destroy(NativeGraph graph) const noexcept { driver().cuGraphDestroy(raw(graph)); }

NativeNode Context::add_kernel(NativeGraph graph, const KernelLaunch& kernel) const {
  const CUDA_KERNEL_NODE_PARAMS parameters = node_of(kernel);
  CUgraphNode node = nullptr;
  check(driver().cuGraphAddKernelNode(&node, raw(graph), nullptr, 0, &parameters), kBuilding);
  return reinterpret_cast<NativeNode>(node);
}

NativeNode Context::add_child(NativeGraph graph, NativeGraph child) const {
  CUgraphNode node = nullptr;
  check(driver().cuGraphAddChildGraphNode(&node, raw(graph), nullptr, 0, raw(child)), kBuilding);
  return reinterpret_cast<NativeNode>(node);
}

NativeNode Context::add_join(NativeGraph graph) const {
  CUgraphNode node = nullptr;
  check(driver().cuGraphAddEmptyNode(&node, raw(graph), nullptr, 0), kBuilding);
  return reinterpret_cast<NativeNode>(node);
}

void Context::add_edges(NativeGraph graph, std::span<const cuda_like::Edge> edges) const {
  std::vector<CUgraphNode> from(edges.size()), to(edges.size());
  std::vector<CUgraphEdgeData> kinds(edges.size());
  for (std::size_t at = 0; at < edges.size(); ++at) {
    from[at] = raw(edges[at].from);
    to[at] = raw(edges[at].to);
    if (!edges[at].early) continue;
    kinds[at].from_port = CU_GRAPH_KERNEL_NODE_PORT_PROGRAMMATIC;
    kinds[at].type = CU_GRAPH_DEPENDENCY_TYPE_PROGRAMMATIC;
  }
  check(driver().cuGraphAddDependencies(raw(graph), from.data(), to.data(), kinds.data(),
                                        edges.size()),
        kBuilding);
}

NativeExec Context::instantiate(NativeGraph graph) const {
  CUgraphExec exec = nullptr;
  check(driver().cuGraphInstantiate(&exec, raw(graph), 0), "instantiating a graph");
  return reinterpret_cast<NativeExec>(exec);
}

void Context::destroy(NativeExec exec) const noexcept { driver().cuGraphExecDestroy(raw(exec)); }

bool Context::patch(NativeExec exec, NativeNode node, const KernelLaunch& to) const {
  const CUDA_KERNEL_NODE_PARAMS parameters = node_of(to);
  check(driver().cuGraphExecKernelNodeSetParams(raw(exec), raw(node), &parameters),
        "patching a graph");
  return true;
}

bool Context::patch(NativeExec exec, NativeNode node, NativeGraph child) const {
  return driver().cuGraphExecChildGraphNodeSetParams(raw(exec), raw(node), raw(child)) ==
         CUDA_SUCCESS;
}

void Context::launch(NativeExec exec, NativeStream stream) const {
  check(driver().cuGraphLaunch(raw(exec), raw(stream)), "launching a graph");
}

}  // namespace plait::cuda
