#include "backends/rocm/context.hpp"

#include <algorithm>
#include <chrono>
#include <memory>
#include <thread>

#include "backends/cuda_like/printing.hpp"
#include "base/error.hpp"
#include "base/hip_target.hpp"
#include "base/math.hpp"
#include "os/threads.hpp"

namespace plait::rocm {
namespace {

// This follows from the source of AMD's runtime, ROCm/clr.
constexpr cuda_like::Platform kHipPlatform = {
    .name = "HIP",
    .backend = "rocm",
    // All streams of a process share four hardware queues.
    .direct_lanes = 4,
    // Only a graph that is one chain has its packets made in advance. The nodes of any other are
    // launched one by one, on streams that the graph owns.
    .graph_lanes = 1,
    // Even a chain owns a stream, and a pool for arguments of at least 128 KiB.
    .nodes_per_graph = 512,
    // A patch does all the work of a launch, and takes memory from that pool which is never given
    // back. Nor does it flush the new arguments to the GPU, as instantiating does.
    .patches_graphs = false,
    // The core launches that kernel too, in loops, with a bounded grid.
    .transfer_loops = true};
// A new stream allocates a megabyte of pinned memory, and Python makes one for each array it
// imports.
constexpr std::size_t kMostSpareStreams = 16;
constexpr const char* kRunning = "running a list";
constexpr const char* kBuilding = "building a graph";

// Both name the device's default stream, but some functions take hipStreamLegacy for an address.
NativeStream plain(NativeStream stream) {
  return address_of(stream) == kStreamLegacy ? nullptr : stream;
}

bool has_ended(Result answer) {
  if (answer == Result::not_ready) return false;
  check(answer, kRunning);
  return true;
}

}  // namespace

Context::Context(int device, std::string arch, std::size_t shared_bytes_of_group, Compile compile)
    : cuda_like::Context(kHipPlatform, device),
      arch_(std::move(arch)),
      shared_bytes_of_group_(shared_bytes_of_group),
      compile_(compile) {
  spare_streams_.reserve(kMostSpareStreams);
}

Context::~Context() {
  const Scope scope(*this);
  for (NativeEvent event : spare_events()) hip().hipEventDestroy(event);
  for (NativeStream stream : spare_streams_) hip().hipStreamDestroy(stream);
}

Context::Outer Context::enter() const noexcept {
  Outer outer = {.capture_mode = kCaptureModeRelaxed};
  hip().hipThreadExchangeStreamCaptureMode(&outer.capture_mode);
  hip().hipGetDevice(&outer.device);
  outer.changed = outer.device != ordinal && hip().hipSetDevice(ordinal) == Result::success;
  return outer;
}

void Context::leave(Outer outer) const noexcept {
  if (outer.changed) hip().hipSetDevice(outer.device);
  hip().hipThreadExchangeStreamCaptureMode(&outer.capture_mode);
}

// The GPU caches no coherent memory, so the host sees a report even without a fence.
Address Context::allocate(bool on_host, std::size_t bytes) const {
  void* memory = nullptr;
  const Result result =
      on_host ? hip().hipHostMalloc(&memory, bytes, kHostMallocMapped | kHostMallocCoherent)
              : hip().hipMalloc(&memory, bytes);
  if (result == Result::out_of_memory) return 0;
  check(result, "allocating memory");
  return address_of(memory);
}

void Context::release(bool on_host, Address memory) const noexcept {
  (on_host ? hip().hipHostFree : hip().hipFree)(pointer_at<void>(memory));
}

cuda_like::Located Context::locate(void* pointer) const {
  PointerAttributes attributes = {};
  const Result result = hip().hipPointerGetAttributes(&attributes, pointer);
  if (result == Result::invalid_value) return {};
  check(result, "looking a pointer up");
  cuda_like::Located found = {address_of(attributes.device_pointer),
                              attributes.type == kMemoryTypeHost};
  if (attributes.type == kMemoryTypeDevice) found.ordinal = attributes.device;
  if (found.address == 0) return found;
  void* start = nullptr;
  std::size_t size = 0;
  if (hip().hipMemGetAddressRange(&start, &size, attributes.device_pointer) == Result::success) {
    found.start = address_of(start);
    found.size = size;
  }
  return found;
}

void Context::copy(Address to, Address from, std::size_t bytes, NativeStream stream) const {
  check(hip().hipMemcpyAsync(pointer_at<void>(to), pointer_at<void>(from), bytes, kMemcpyDefault,
                             plain(stream)),
        "starting a copy");
}

void Context::write(std::span<const cuda_like::WordWrite> words, NativeStream stream) const {
  for (const auto& [address, value] : words) {
    check(hip().hipMemsetD32Async(pointer_at<void>(address), static_cast<int>(value), 1,
                                  plain(stream)),
          "launching a graph");
  }
}

NativeStream Context::create_stream() const {
  NativeStream stream = nullptr;
  if (const auto lock = lock_briskly(streams_mutex_); !spare_streams_.empty()) {
    stream = spare_streams_.back();
    spare_streams_.pop_back();
    return stream;
  }
  check(hip().hipStreamCreateWithFlags(&stream, kStreamNonBlocking), "creating a stream");
  return stream;
}

void Context::destroy(NativeStream stream) const noexcept {
  if (hip().hipStreamQuery(stream) == Result::success) {
    const auto lock = lock_briskly(streams_mutex_);
    if (spare_streams_.size() < kMostSpareStreams) return spare_streams_.push_back(stream);
  }
  hip().hipStreamDestroy(stream);
}

bool Context::owns(NativeStream stream) const {
  int owner = -1;
  return hip().hipStreamGetDevice(plain(stream), &owner) == Result::success && owner == ordinal;
}

NativeEvent Context::create_event() const {
  NativeEvent event = nullptr;
  check(hip().hipEventCreateWithFlags(&event, kEventDisableTiming), "creating an event");
  return event;
}

void Context::record(NativeEvent event, NativeStream stream) const {
  check(hip().hipEventRecord(event, plain(stream)), "recording an event");
}

void Context::follow(NativeStream stream, NativeEvent event) const {
  check(hip().hipStreamWaitEvent(plain(stream), event, 0), "ordering two streams");
}

// HIP has no event that stands for a whole device, so the host waits.
void Context::join_all_streams(NativeStream /*stream*/, NativeEvent /*first*/,
                               NativeEvent /*second*/) const {
  check(hip().hipDeviceSynchronize(), "ordering all streams");
}

bool Context::is_done(NativeStream stream) const {
  return has_ended(hip().hipStreamQuery(plain(stream)));
}

bool Context::is_done(NativeEvent event) const { return has_ended(hip().hipEventQuery(event)); }

void Context::wait(NativeStream stream) const {
  check(hip().hipStreamSynchronize(plain(stream)), kRunning);
}

// hipEventSynchronize holds the event's lock while it waits. Another thread could then neither ask
// whether the batch is done, nor submit one that follows it.
void Context::wait(NativeEvent event) const {
  using namespace std::chrono_literals;
  if (spin_until(1ms, [&] { return is_done(event); })) return;
  while (!is_done(event)) std::this_thread::sleep_for(50us);
}

void Context::wait_for_all_streams() const {
  check(hip().hipDeviceSynchronize(), "waiting for calls on other libraries' streams");
}

NativeModule Context::load(const hal::Artifact& artifact) const {
  std::vector<std::byte> compiled;
  if (artifact.target.arch.empty()) {
    compiled = compile_({reinterpret_cast<const char*>(artifact.code.data()), artifact.code.size()},
                        arch_);
    cuda_like::note_if_it_prints(compiled);
  }
  NativeModule module = nullptr;
  const Result loaded =
      hip().hipModuleLoadData(&module, (compiled.empty() ? artifact.code : compiled).data());
  try {
    check(loaded, "loading it");
  } catch (const Error& error) {
    if (error.code() != Errc::execution_failed) throw;
    fail(Errc::compile_failed, "kernel '{}': {}", artifact.name, error.what());
  }
  return module;
}

void Context::destroy(NativeModule module) const noexcept { hip().hipModuleUnload(module); }

NativeFunction Context::find(NativeModule module, const std::string& symbol) const {
  NativeFunction function = nullptr;
  const Result found = hip().hipModuleGetFunction(&function, module, symbol.c_str());
  if (found == Result::not_found) return nullptr;
  check(found, "loading a kernel");
  return function;
}

std::vector<std::size_t> Context::parameter_sizes(const hal::Artifact& artifact,
                                                  NativeModule module, NativeFunction /*function*/,
                                                  bool layered) const {
  if (artifact.generated) {
    const std::size_t block = artifact.signature.block_bytes;
    return {layered ? kHipTableBytes / block * block : block, sizeof(Address),
            sizeof(std::uint32_t)};
  }
  const char* doing = "reading a kernel's parameters";
  void* place = nullptr;
  std::size_t bytes = 0;
  check(hip().hipModuleGetGlobal(&place, &bytes, module, kHipSizesSymbol), doing);
  std::vector<std::uint32_t> sizes(bytes / sizeof(std::uint32_t) + 1);
  const auto discard = [this](NativeStream own) { destroy(own); };
  const std::unique_ptr<cuda_like::OpaqueStream, decltype(discard)> stream(create_stream(),
                                                                           discard);
  copy(address_of(sizes.data()), address_of(place), bytes, stream.get());
  wait(stream.get());
  return {sizes.begin(), std::ranges::find(sizes, 0U)};
}

cuda_like::FunctionLimits Context::limits_of(NativeFunction function) const {
  const auto read = [&](int which) {
    int value = 0;
    check(hip().hipFuncGetAttribute(&value, which, function), "reading a kernel's needs");
    return static_cast<std::uint64_t>(value);
  };
  return {read(kFunctionMaxThreadsPerBlock), read(kFunctionSharedSizeBytes),
          shared_bytes_of_group_};
}

void Context::launch(const KernelLaunch& kernel, NativeStream stream, bool /*early*/) const {
  const auto [x, y, z] = kernel.groups;
  const auto [width, height, depth] = kernel.group_size;
  check(hip().hipModuleLaunchKernel(kernel.function, x, y, z, width, height, depth,
                                    kernel.shared_bytes, plain(stream), kernel.parameters, nullptr),
        "launching a kernel");
}

std::uint64_t Context::ticks_per_millisecond() const {
  int kilohertz = 0;
  check(hip().hipDeviceGetAttribute(&kilohertz, kDeviceWallClockRate, ordinal),
        "reading the rate of the device's clock");
  if (kilohertz <= 0) fail(Errc::unsupported, "HIP does not say how fast the device's clock runs");
  return kilohertz;
}

void Context::begin_capture(NativeStream stream) const {
  check(hip().hipStreamBeginCapture(stream, kCaptureModeRelaxed), "capturing a native command");
}

NativeGraph Context::end_capture(NativeStream stream) const {
  NativeGraph graph = nullptr;
  check(hip().hipStreamEndCapture(stream, &graph), "capturing a native command");
  return graph;
}

// The question itself fails for the default stream while a stream that it waits for is captured.
bool Context::is_being_captured(NativeStream stream) const {
  int status = kCaptureStatusNone;
  const Result result = hip().hipStreamIsCapturing(plain(stream), &status);
  if (result == Result::capture_implicit) return true;
  check(result, "looking at a stream");
  return status != kCaptureStatusNone;
}

NativeGraph Context::graph_of_capture(NativeStream stream) const {
  int status = kCaptureStatusNone;
  NativeGraph graph = nullptr;
  check(hip().hipStreamGetCaptureInfo_v2(plain(stream), &status, nullptr, &graph, nullptr, nullptr),
        "joining a stream's capture");
  return status == kCaptureStatusActive ? graph : nullptr;
}

void Context::keep_with(NativeGraph graph, void* held, void (*let_go)(void*)) const {
  UserObject object = nullptr;
  Result result = hip().hipUserObjectCreate(&object, held, let_go, 1, kUserObjectNoDestructorSync);
  if (result == Result::success) {
    result = hip().hipGraphRetainUserObject(graph, object, 1, 0);
    hip().hipUserObjectRelease(object, 1);
  } else {
    let_go(held);
  }
  check(result, "joining a stream's capture");
}

NativeGraph Context::create_graph() const {
  NativeGraph graph = nullptr;
  check(hip().hipGraphCreate(&graph, 0), kBuilding);
  return graph;
}

void Context::destroy(NativeGraph graph) const noexcept { hip().hipGraphDestroy(graph); }

NativeNode Context::add_kernel(NativeGraph graph, const KernelLaunch& kernel) const {
  const KernelNode parameters = {.group_size = kernel.group_size,
                                 .extra = nullptr,
                                 .function = kernel.function,
                                 .groups = kernel.groups,
                                 .parameters = kernel.parameters,
                                 .shared_bytes = kernel.shared_bytes};
  NativeNode node = nullptr;
  check(hip().hipGraphAddKernelNode(&node, graph, nullptr, 0, &parameters), kBuilding);
  return node;
}

NativeNode Context::add_child(NativeGraph graph, NativeGraph child) const {
  NativeNode node = nullptr;
  check(hip().hipGraphAddChildGraphNode(&node, graph, nullptr, 0, child), kBuilding);
  return node;
}

NativeNode Context::add_join(NativeGraph graph) const {
  NativeNode node = nullptr;
  check(hip().hipGraphAddEmptyNode(&node, graph, nullptr, 0), kBuilding);
  return node;
}

void Context::add_edges(NativeGraph graph, std::span<const cuda_like::Edge> edges) const {
  for (const cuda_like::Edge& edge : edges) {
    check(hip().hipGraphAddDependencies(graph, &edge.from, &edge.to, 1), kBuilding);
  }
}

NativeExec Context::instantiate(NativeGraph graph) const {
  NativeExec exec = nullptr;
  check(hip().hipGraphInstantiateWithFlags(&exec, graph, 0), "instantiating a graph");
  return exec;
}

void Context::destroy(NativeExec exec) const noexcept { hip().hipGraphExecDestroy(exec); }

void Context::launch(NativeExec exec, NativeStream stream) const {
  check(hip().hipGraphLaunch(exec, plain(stream)), "launching a graph");
}

}  // namespace plait::rocm
