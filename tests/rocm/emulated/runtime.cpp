// The emulator's libamdhip64; see thread.h. It has one device, whose chip is PLAIT_EMULATED_CHIP or
// else gfx942. Work runs within the call that enqueues it, so streams and events are always done.
#include <dlfcn.h>
#include <link.h>

#include <algorithm>
#include <atomic>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <functional>
#include <list>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <utility>

#include "base/hip_target.hpp"
#include "base/math.hpp"
#include "os/library.hpp"
#include "rocm/amd_limits.hpp"
#include "rocm/emulated/group.hpp"

using namespace plait::rocm;
using enum Result;
using Work = std::function<void()>;

struct plait::cuda_like::OpaqueEvent {};
struct plait::cuda_like::OpaqueFunction : EmulatedKernel {};
struct plait::cuda_like::OpaqueModule {
  std::shared_ptr<void> object;
};
struct plait::cuda_like::OpaqueNode {
  Work work;
  std::vector<NativeNode> before = {};
  std::vector<NativeNode> after = {};
};
struct plait::cuda_like::OpaqueGraph {
  std::list<OpaqueNode> nodes;
  std::vector<std::shared_ptr<void>> kept;
};
struct plait::cuda_like::OpaqueExec {
  Work work;
};
struct plait::cuda_like::OpaqueStream {
  NativeGraph capture = nullptr;
};
struct plait::rocm::OpaqueUserObject {
  std::shared_ptr<void> held;
};

namespace {

using plait::GroupCounts;
using plait::cuda_like::OpaqueNode;

constexpr std::size_t kMemoryBytes = std::size_t{8} << 30;

struct Allocation {
  std::size_t bytes;
  int type;
};
struct Machine {
  std::mutex running, allocating;
  std::map<std::uint64_t, Allocation, std::greater<>> allocations;
  std::size_t allocated = 0;
  std::atomic<Result> fault = success;
  std::string chip = [] {
    const char* chosen = std::getenv("PLAIT_EMULATED_CHIP");
    return chosen != nullptr ? chosen : "gfx942";
  }();
};
Machine& machine() {
  static auto& one = *new Machine;
  return one;
}

Result allocate(void** memory, std::size_t bytes, int type) {
  const std::lock_guard lock(machine().allocating);
  *memory = bytes <= kMemoryBytes - machine().allocated ? std::aligned_alloc(256, bytes) : nullptr;
  if (*memory == nullptr) return out_of_memory;
  machine().allocations[plait::address_of(*memory)] = {bytes, type};
  machine().allocated += bytes;
  return success;
}

// Its start is zero if there is none.
std::pair<std::uint64_t, Allocation> allocation_of(const void* pointer) {
  const std::lock_guard lock(machine().allocating);
  const std::uint64_t address = plait::address_of(pointer);
  const auto found = machine().allocations.lower_bound(address);
  if (found == machine().allocations.end() || address - found->first >= found->second.bytes)
    return {};
  return *found;
}

void link_nodes(NativeNode from, NativeNode to) {
  from->after.push_back(to);
  to->before.push_back(from);
}

Result add_node(NativeNode* node, NativeGraph graph, const NativeNode* before, std::size_t count,
                Work work) {
  *node = &graph->nodes.emplace_back(OpaqueNode{std::move(work)});
  for (NativeNode each : std::span(before, count)) link_nodes(each, *node);
  return success;
}

Result enqueue(NativeStream stream, const Work& work) {
  if (stream != nullptr && stream->capture != nullptr) {
    auto& nodes = stream->capture->nodes;
    NativeNode last = nodes.empty() ? nullptr : &nodes.back();
    NativeNode added = nullptr;
    return add_node(&added, stream->capture, &last, last != nullptr ? 1 : 0, work);
  }
  const std::lock_guard lock(machine().running);
  if (machine().fault == success) work();
  return success;
}

// The node that became ready last runs first, so that a missing edge shows.
Work work_of(NativeGraph graph) {
  std::vector<Work> steps;
  std::map<const OpaqueNode*, std::size_t> arrived;
  std::vector<const OpaqueNode*> ready;
  for (const OpaqueNode& node : graph->nodes) {
    if (node.before.empty()) ready.push_back(&node);
  }
  while (!ready.empty()) {
    const OpaqueNode* node = ready.back();
    ready.pop_back();
    steps.push_back(node->work);
    for (NativeNode next : node->after) {
      if (++arrived[next] == next->before.size()) ready.push_back(next);
    }
  }
  return [steps = std::move(steps), kept = graph->kept] {
    for (const Work& step : steps) step();
  };
}

Work work_of(const KernelNode& node) {
  const auto* kernel = static_cast<const EmulatedKernel*>(node.function);
  std::vector<std::vector<std::byte>> values;
  for (std::size_t at = 0; kernel->sizes[at] != 0; ++at) {
    const auto* first = static_cast<const std::byte*>(node.parameters[at]);
    values.emplace_back(first, first + kernel->sizes[at]);
  }
  return [kernel, node, values = std::move(values)]() mutable {
    std::vector<void*> parameters;
    parameters.reserve(values.size());
    for (auto& value : values) parameters.push_back(value.data());
    if (machine().fault == success &&
        !plait::test::run_grid(*kernel, node.groups, node.group_size,
                               plait::hip_wave_size(machine().chip), parameters.data())) {
      std::fputs("The emulator found lanes that wait for each other for ever.\n", stderr);
      machine().fault = launch_timeout;
    }
  };
}

template <class T>
Result make(T** object) {
  *object = new T;
  return success;
}

template <class T>
Result discard(T* object) {
  delete object;
  return success;
}

template <class T>
Result answer(T* place, std::type_identity_t<T> value) {
  if (place != nullptr) *place = value;
  return success;
}

}  // namespace

// NOLINTBEGIN(readability-identifier-naming, readability-named-parameter)
extern "C" {

// So that a definition of another type is an error.
#define PLAIT_DECLARE(name, ...) Result name(__VA_ARGS__);
PLAIT_HIP_FUNCTIONS(PLAIT_DECLARE)

Result hipRuntimeGetVersion(int* version) { return answer(version, plait::test::kHipVersion); }
Result hipGetLastError() { return success; }
const char* hipGetErrorName(Result) { return "hipError"; }
const char* hipGetErrorString(Result) { return "the emulator refused"; }

Result hipGetDeviceCount(int* count) { return answer(count, 1); }
Result hipGetDevice(int* device) { return answer(device, 0); }
Result hipSetDevice(int) { return success; }
Result hipDeviceSynchronize() { return machine().fault; }
Result hipThreadExchangeStreamCaptureMode(int*) { return success; }

Result hipDeviceComputeCapability(int* major, int* minor, int) {
  const std::string& chip = machine().chip;
  *major = std::stoi(chip.substr(3, chip.size() - 5));
  return answer(minor, chip[chip.size() - 2] - '0');
}

Result hipGetDevicePropertiesR0600(Properties* properties, int device) {
  *properties = {.name = {"An emulated AMD GPU"},
                 .memory = kMemoryBytes,
                 .shared_bytes_of_group = 64 << 10,
                 .wave_size = static_cast<int>(plait::hip_wave_size(machine().chip)),
                 .group_threads = 1024};
  (machine().chip + ":sramecc+:xnack-").copy(properties->arch.data(), properties->arch.size());
  return hipDeviceComputeCapability(&properties->major, &properties->minor, device);
}

Result hipDeviceGetAttribute(int* value, int which, int) {
  return which == kDeviceWallClockRate ? answer(value, plait::test::kEmulatedKilohertz)
                                       : invalid_value;
}

Result hipMalloc(void** memory, std::size_t bytes) {
  return allocate(memory, bytes, kMemoryTypeDevice);
}
Result hipHostMalloc(void** memory, std::size_t bytes, unsigned) {
  return allocate(memory, bytes, kMemoryTypeHost);
}
Result hipFree(void* memory) {
  const std::lock_guard lock(machine().allocating);
  machine().allocated -= machine().allocations.extract(plait::address_of(memory)).mapped().bytes;
  std::free(memory);
  return success;
}
Result hipHostFree(void* memory) { return hipFree(memory); }

Result hipPointerGetAttributes(PointerAttributes* attributes, const void* pointer) {
  const auto [start, allocation] = allocation_of(pointer);
  return answer(attributes, {.type = allocation.type,
                             .device_pointer = start != 0 ? const_cast<void*>(pointer) : nullptr});
}
Result hipMemGetAddressRange(void** first, std::size_t* bytes, void* pointer) {
  const auto [start, allocation] = allocation_of(pointer);
  *first = plait::pointer_at<void>(start);
  return start != 0 ? answer(bytes, allocation.bytes) : not_found;
}
Result hipMemcpyAsync(void* to, const void* from, std::size_t bytes, int, NativeStream stream) {
  return enqueue(stream, [=] { std::memcpy(to, from, bytes); });
}
Result hipMemsetD32Async(void* to, int value, std::size_t count, NativeStream stream) {
  return enqueue(stream, [=] { std::fill_n(static_cast<int*>(to), count, value); });
}

Result hipStreamCreateWithFlags(NativeStream* stream, unsigned) { return make(stream); }
Result hipStreamDestroy(NativeStream stream) { return discard(stream); }
Result hipStreamGetDevice(NativeStream, int* device) { return answer(device, 0); }
Result hipStreamQuery(NativeStream) { return machine().fault; }
Result hipStreamSynchronize(NativeStream) { return machine().fault; }
Result hipStreamWaitEvent(NativeStream, NativeEvent, unsigned) { return success; }
Result hipEventCreateWithFlags(NativeEvent* event, unsigned) { return make(event); }
Result hipEventDestroy(NativeEvent event) { return discard(event); }
Result hipEventRecord(NativeEvent, NativeStream) { return success; }
Result hipEventQuery(NativeEvent) { return machine().fault; }

Result hipModuleLoadData(NativeModule* module, const void* image) {
  std::uint64_t size = 0;
  std::memcpy(&size, image, sizeof size);
  const auto object =
      plait::load_object({static_cast<const std::byte*>(image) + sizeof size, size});
  return answer(module, new plait::cuda_like::OpaqueModule{object});
}
Result hipModuleUnload(NativeModule module) { return discard(module); }
Result hipModuleGetFunction(NativeFunction* function, NativeModule module, const char* name) {
  void* found = plait::find_symbol(module->object, (std::string("emulated_") + name).c_str());
  return found != nullptr ? answer(function, static_cast<NativeFunction>(found)) : not_found;
}
Result hipModuleGetGlobal(void** place, std::size_t* bytes, NativeModule module, const char* name) {
  *place = plait::find_symbol(module->object, name);
  Dl_info info;
  void* symbol = nullptr;
  if (*place == nullptr || dladdr1(*place, &info, &symbol, RTLD_DL_SYMENT) == 0) return not_found;
  return answer(bytes, static_cast<ElfW(Sym)*>(symbol)->st_size);
}
Result hipFuncGetAttribute(int* value, int which, NativeFunction) {
  return answer(value, which == kFunctionMaxThreadsPerBlock ? 1024 : 0);
}
Result hipModuleLaunchKernel(NativeFunction function, unsigned x, unsigned y, unsigned z,
                             unsigned width, unsigned height, unsigned depth, unsigned shared,
                             NativeStream stream, void** parameters, void** extra) {
  const KernelNode node = {{width, height, depth}, extra, function, {x, y, z}, parameters, shared};
  if (!plait::test::amd_accepts(node.groups, node.group_size)) return invalid_configuration;
  return enqueue(stream, work_of(node));
}

Result hipStreamBeginCapture(NativeStream stream, int) { return make(&stream->capture); }
Result hipStreamEndCapture(NativeStream stream, NativeGraph* graph) {
  return answer(graph, std::exchange(stream->capture, nullptr));
}
Result hipStreamIsCapturing(NativeStream stream, int* status) {
  return hipStreamGetCaptureInfo_v2(stream, status, nullptr, nullptr, nullptr, nullptr);
}
Result hipStreamGetCaptureInfo_v2(NativeStream stream, int* status, unsigned long long*,
                                  NativeGraph* graph, const NativeNode**, std::size_t*) {
  NativeGraph capture = stream != nullptr ? stream->capture : nullptr;
  *status = capture != nullptr ? kCaptureStatusActive : kCaptureStatusNone;
  return answer(graph, capture);
}
Result hipUserObjectCreate(UserObject* object, void* held, void (*let_go)(void*), unsigned,
                           unsigned) {
  return answer(object, new OpaqueUserObject{{held, let_go}});
}
Result hipUserObjectRelease(UserObject object, unsigned) { return discard(object); }
Result hipGraphRetainUserObject(NativeGraph graph, UserObject object, unsigned, unsigned) {
  graph->kept.push_back(object->held);
  return success;
}

Result hipGraphCreate(NativeGraph* graph, unsigned) { return make(graph); }
Result hipGraphDestroy(NativeGraph graph) { return discard(graph); }
Result hipGraphAddKernelNode(NativeNode* node, NativeGraph graph, const NativeNode* before,
                             std::size_t count, const KernelNode* kernel) {
  if (!plait::test::amd_accepts(kernel->groups, kernel->group_size)) return invalid_configuration;
  return add_node(node, graph, before, count, work_of(*kernel));
}
Result hipGraphAddChildGraphNode(NativeNode* node, NativeGraph graph, const NativeNode* before,
                                 std::size_t count, NativeGraph child) {
  return add_node(node, graph, before, count, work_of(child));
}
Result hipGraphAddEmptyNode(NativeNode* node, NativeGraph graph, const NativeNode* before,
                            std::size_t count) {
  return add_node(node, graph, before, count, [] {});
}
Result hipGraphAddDependencies(NativeGraph, const NativeNode* from, const NativeNode* to,
                               std::size_t count) {
  for (std::size_t at = 0; at < count; ++at) {
    if (std::ranges::count(from[at]->after, to[at]) != 0) return invalid_value;
    link_nodes(from[at], to[at]);
  }
  return success;
}
Result hipGraphInstantiateWithFlags(NativeExec* exec, NativeGraph graph, unsigned long long) {
  return answer(exec, new plait::cuda_like::OpaqueExec{work_of(graph)});
}
Result hipGraphExecDestroy(NativeExec exec) { return discard(exec); }
Result hipGraphLaunch(NativeExec exec, NativeStream stream) { return enqueue(stream, exec->work); }
}
// NOLINTEND(readability-identifier-naming, readability-named-parameter)
