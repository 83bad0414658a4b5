#include "core/queue/unqueued.hpp"

#include <cstring>

#include "base/error.hpp"
#include "base/math.hpp"
#include "core/checked/mistakes.hpp"
#include "core/queue/proofs.hpp"
#include "core/queue/reports.hpp"
#include "core/queue/waiting.hpp"

namespace plait::detail {
namespace {

// A stream takes about a thousand launches before it blocks its caller.
constexpr std::uint32_t kHistoryLength = 2048;
constexpr std::uint32_t kMostDispatchNumbers = std::uint32_t{1} << 31;
constexpr std::size_t kMostKernelFacts = 1024;

void point_dispatches_to(std::uint64_t report, std::uint32_t first_number, Recording& list,
                         const hal::Graph& graph) {
  graph.for_each_command([&](std::uint32_t at) {
    const hal::Kernel* kernel = list.command(at).kernel;
    if (kernel == nullptr || kernel->signature().report == 0) return;
    const hal::ReportArgument argument = {
        report, first_number + at, {prove_indices(*kernel, list.data(at))}};
    std::memcpy(list.data(at) + kernel->signature().report, &argument, sizeof argument);
  });
}

void check_capturable(const PlannedList& list) {
  const Recording& recording = *list.recording;
  for (std::size_t at = 0; at < recording.size(); ++at) {
    const hal::Command& command = recording.command(at);
    const bool opaque = command.op == hal::Op::native && !command.native->capturable;
    if (recording.kind(at) == Kind::batch && !hal::is_loop(command.op) && !opaque) continue;
    fail(Errc::invalid_argument,
         "the stream is being captured into a CUDA graph, which {} cannot be part of",
         recording.name(at));
  }
  for (std::uint32_t slot = 0; slot < recording.listing().spaces; ++slot) {
    const Allocation& allocation = *recording.slot(slot).allocation;
    const bool is_ordered_by_plait = allocation.kind == Allocation::Kind::cached &&
                                     !allocation.scratch && !allocation.has_sharers;
    if (!is_ordered_by_plait) continue;
    fail(Errc::invalid_argument,
         "the stream is being captured into a CUDA graph, whose replays Plait cannot order against "
         "other work on {}; use an array of the capturing library, or a temporary",
         allocation.name());
  }
}

}  // namespace

UnqueuedLists& UnqueuedLists::of(DeviceState& device) {
  return device.attached.get<UnqueuedLists>(
      "unqueued lists", [&] { return std::make_shared<UnqueuedLists>(device); });
}

UnqueuedLists::UnqueuedLists(DeviceState& device)
    : device_(device),
      family_(static_cast<hal::Direct*>(device.backend->family(hal::Direct::kName))),
      can_run_(family_ != nullptr && device.observe == nullptr && device.checker == nullptr),
      on_host_(device.traits.target.format == hal::Format::host) {}

UnqueuedLists::~UnqueuedLists() {
  if (report_ == nullptr || generation_ != fork_generation() || exit_has_begun) return;
  try {
    if (unfinished_) family_->finish();
  } catch (const Error&) {
    return;  // The device is lost, which the stream's own library reports.
  }
  if (const std::string message = take_violation(); !message.empty()) {
    warn(text("a call has failed, and nobody has seen its error: {}", message));
  }
}

bool UnqueuedLists::is_capturing(void* stream) const {
  return family_ != nullptr && device_.noting([&] { return family_->is_capturing(stream); });
}

void UnqueuedLists::run(Recording& list, const hal::Graph& graph, void* stream) {
  if (on_host_) return run_on_host(list, graph);
  if (has_violation()) synchronize();
  launch(list, graph, stream);
}

void UnqueuedLists::run_on_host(Recording& list, const hal::Graph& graph) {
  alignas(shader::kReportBytes) std::array<std::byte, shader::kReportBytes> report = {};
  if (list.has().reports) point_dispatches_to(address_of(report.data()), 0, list, graph);
  device_.noting([&] { family_->run(list.batch(graph), nullptr); });
  if (const auto violation = earliest_violation(report.data())) {
    throw violation_error(list, *violation);
  }
}

void UnqueuedLists::launch(Recording& list, const hal::Graph& graph, void* stream) {
  if (list.has().reports) {
    const std::uint32_t first_number = remember(list);
    point_dispatches_to(report_memory_->address, first_number, list, graph);
  }
  device_.noting([&] { family_->run(list.batch(graph), stream); });
  unfinished_.store(true, std::memory_order_release);
}

void UnqueuedLists::capture(const PlannedList& list, void* stream) {
  check_capturable(list);
  if (list.plan->empty()) return;
  // Earlier work may still be using the memory that the temporaries have got.
  if (list.recording->has().placed_temporaries) wait_for_released(device_);
  // A Program's recording must stay as it is.
  const auto copy = RecordingPool::take(device_);
  copy->copy_from(*list.recording);
  const auto kept =
      std::make_shared<const std::pair<PlannedList, std::shared_ptr<Recording>>>(list, copy);
  device_.noting([&] { family_->keep_with_capture(stream, kept); });
  for (const Part& part : *list.plan) launch(*copy, list.graph_of(part), stream);
}

void UnqueuedLists::synchronize() {
  // A replay of a captured graph can report at any time.
  if (!unfinished_.exchange(false) && !has_violation()) return;
  device_.noting([&] { family_->finish(); });
  if (const std::string message = take_violation(); !message.empty()) {
    throw Error(Errc::out_of_bounds, message);
  }
}

std::uint32_t UnqueuedLists::remember(const Recording& list) {
  const auto lock = lock_briskly(mutex_);
  if (!report_memory_) {
    report_memory_ = own(device_.allocate(hal::Heap::shared, shader::kReportBytes));
    if (!report_memory_) fail(Errc::out_of_memory, "there is no memory for a report");
    std::memset(report_memory_->host, 0, shader::kReportBytes);
    report_ = report_memory_->host;
    history_.resize(kHistoryLength);
  }
  if (next_number_ + list.size() >= kMostDispatchNumbers) next_number_ = 0;
  if (kernels_.size() > kMostKernelFacts) kernels_.clear();
  const std::uint32_t first = next_number_;
  for (std::size_t at = 0; at < list.size(); ++at, ++next_number_) {
    const hal::Command& command = list.command(at);
    if (command.kernel == nullptr) continue;
    PastDispatch& past = history_[next_number_ % kHistoryLength];
    past.number = next_number_;
    past.kernel = command.kernel->id();
    past.block.assign(list.data(at), list.data(at) + command.data_bytes);
    if (kernels_.contains(past.kernel)) continue;
    kernels_[past.kernel] = {command.kernel->artifact().name, command.kernel->signature()};
  }
  return first;
}

bool UnqueuedLists::has_violation() const {
  const std::byte* report = report_.load(std::memory_order_acquire);
  return report != nullptr && earliest_violation(report).has_value();
}

std::string UnqueuedLists::take_violation() {
  const std::lock_guard lock(mutex_);
  const auto violation = report_memory_ ? earliest_violation(report_) : std::nullopt;
  if (!violation) return {};
  std::memset(report_, 0, shader::kReportBytes);
  const PastDispatch& past = history_[violation->command % kHistoryLength];
  const auto kernel = kernels_.find(past.kernel);
  if (past.number != violation->command || kernel == kernels_.end()) {
    return text("a kernel on another library's stream has used the index {}, which is outside",
                violation->index);
  }
  return text("dispatch '{}' (an earlier call on another library's stream): {}",
              kernel->second.name,
              describe_violation(*violation, kernel->second.signature, past.block.data()));
}

}  // namespace plait::detail
