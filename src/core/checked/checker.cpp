#include "core/checked/checker.hpp"

#include <algorithm>
#include <atomic>
#include <optional>

#include "base/error.hpp"
#include "compiler/module.hpp"
#include "core/checked/checked_batch.hpp"
#include "core/common/settings.hpp"
#include "embedded/inspect_slang.hpp"

namespace plait::detail {
namespace {

constexpr std::size_t kMostSpares = 32;
constexpr std::size_t kMostSpareBytes = std::size_t{512} << 20;

// inspect.slang for the CPU, where a program with only C++ kernels may have no compiler.
void inspect_on_host(const CpuCall& call) {
  const auto seen = std::as_bytes(call.buffer<const std::uint32_t>(0));
  const auto original = std::as_bytes(call.buffer<const std::uint32_t>(1));
  const auto first = call.value<std::uint32_t>(3);
  const auto pattern = static_cast<std::byte>(call.value<std::uint32_t>(5));
  const std::size_t end = std::min<std::size_t>(4 * call.end, call.value<std::uint32_t>(4));
  std::size_t at = std::max<std::size_t>(4 * call.begin, first);
  if (pattern == std::byte{} && std::memcmp(&seen[at], &original[at], end - at) == 0) return;
  while (at < end && seen[at] == (pattern != std::byte{} ? pattern : original[at])) ++at;
  if (at == end) return;
  const std::atomic_ref report(call.buffer<std::uint32_t>(2)[0]);
  const auto found = ~static_cast<std::uint32_t>(at - first);
  for (std::uint32_t old = report; old < found && !report.compare_exchange_weak(old, found);) {
  }
}

std::shared_ptr<const hal::Artifact> inspector_for(const hal::Target& target) {
  if (target.format != hal::Format::host) {
    return compiler::module_from_source(embedded::inspect_slang(), {.bounds = Bounds::unchecked})
        ->compile({.name = "inspect", .target = target});
  }
  using Word = std::uint32_t;
  hal::Signature signature = {
      .parameters = {reads<Word>("seen"), reads<Word>("original"), writes<Word>("report"),
                     value<Word>("first"), value<Word>("end"), value<Word>("pattern")},
      .group_size = {1024, 1, 1}};
  hal::lay_out(signature);
  return std::make_shared<hal::Artifact>(hal::Artifact{.target = target,
                                                       .name = "inspect",
                                                       .signature = std::move(signature),
                                                       .generated = false,
                                                       .callable = inspect_on_host});
}

}  // namespace

class Checker::Fence final : public hal::Fence {
 public:
  Fence(Checker& checker, const hal::Batch& original)
      : checker_(checker), original_(original), batch_(checker.take(original.replay)) {}
  ~Fence() override {
    inner_ = nullptr;
    checker_.give_back(std::move(batch_));
  }

  void submit(std::span<hal::Fence* const> after) {
    inner_ = checker_.backend_->submit(batch_->prepare(original_), after);
  }
  hal::Fence* inner() const { return inner_.get(); }
  const CheckedBatch& batch() const { return *batch_; }

  bool done() override {
    if (!inner_->done()) return false;
    raise();
    return true;
  }
  void wait() override {
    inner_->wait();
    raise();
  }
  bool notify(const std::function<void()>& ended) override { return inner_->notify(ended); }

 private:
  // The original batch may be gone once a caller has seen the fence done, so the first caller keeps
  // the verdict.
  void raise() {
    const std::lock_guard lock(mutex_);
    if (!std::exchange(judged_, true)) mistake_ = batch_->first_mistake(original_);
    if (mistake_) throw Error(*mistake_);
  }

  Checker& checker_;
  const hal::Batch original_;
  std::unique_ptr<CheckedBatch> batch_;
  std::unique_ptr<hal::Fence> inner_;
  std::mutex mutex_;
  bool judged_ = false;
  std::optional<Error> mistake_;
};

Checker::Checker(std::unique_ptr<hal::Device> backend) : backend_(std::move(backend)) {
  spare_.reserve(kMostSpares + 1);
}

Checker::~Checker() = default;

const hal::Kernel* Checker::inspector() {
  const std::lock_guard lock(inspector_mutex_);
  if (inspector_tried_) return inspector_.get();
  try {
    inspector_ = backend_->create_kernel(inspector_for(traits().target));
  } catch (const Error& error) {
    // Any other error may be temporary, and must not turn the checks off for good.
    if (error.code() != Errc::compile_failed && error.code() != Errc::unsupported) throw;
    warn(
        text("kernels get no guard zones, since that takes a kernel of Plait's: {}", error.what()));
  }
  inspector_tried_ = true;
  return inspector_.get();
}

std::unique_ptr<hal::Kernel> Checker::create_watched(
    std::shared_ptr<const hal::Artifact> artifact) {
  auto inner = backend_->create_kernel(artifact);
  const auto& parameters = artifact->signature.parameters;
  if (artifact->signature.guarded || std::ranges::none_of(parameters, can_guard)) return inner;
  const hal::Kernel* inspect = inspector();
  if (inspect == nullptr) return inner;
  return std::make_unique<WatchedKernel>(std::move(artifact), std::move(inner), inspect);
}

std::unique_ptr<hal::Memory> Checker::allocate(hal::Heap heap, std::size_t bytes) {
  if (auto memory = backend_->allocate(heap, bytes)) return memory;
  {
    const std::lock_guard lock(spare_mutex_);
    if (spare_.empty()) return nullptr;
    spare_.clear();
  }
  return backend_->allocate(heap, bytes);
}

std::unique_ptr<hal::Fence> Checker::submit(const hal::Batch& batch,
                                            std::span<hal::Fence* const> after) {
  std::vector<hal::Fence*> before(after.begin(), after.end());
  for (hal::Fence*& fence : before) {
    if (const auto* own = dynamic_cast<const Fence*>(fence)) fence = own->inner();
  }
  if (!CheckedBatch::is_needed(batch)) return backend_->submit(batch, before);
  auto fence = std::make_unique<Fence>(*this, batch);
  fence->submit(before);
  return fence;
}

void* Checker::family(std::string_view name) {
  void* found = backend_->family(name);
  return found != nullptr && name == hal::Timers::kName ? static_cast<hal::Timers*>(this) : found;
}

// The time of the checks around a command counts as that command's.
std::vector<hal::Timing> Checker::timings(hal::Fence& fence) {
  auto& timers = *static_cast<hal::Timers*>(backend_->family(hal::Timers::kName));
  const auto* own = dynamic_cast<const Fence*>(&fence);
  if (own == nullptr) return timers.timings(fence);
  std::vector<hal::Timing> all = timers.timings(*own->inner());
  for (hal::Timing& each : all) each.command = own->batch().origin(each.command);
  std::erase_if(all, [](const hal::Timing& each) { return each.command == CheckedBatch::kNone; });
  return all;
}

// Prefers the batch that was prepared for this replay, which needs no work, and then one that
// belongs to no Program.
std::unique_ptr<CheckedBatch> Checker::take(std::uint64_t replay) {
  const std::lock_guard lock(spare_mutex_);
  const auto find = [&](std::uint64_t wanted) {
    return std::find_if(spare_.begin(), spare_.end(),
                        [&](const auto& spare) { return spare->replay() == wanted; });
  };
  auto found = find(replay);
  if (found == spare_.end()) found = find(0);
  if (found == spare_.end() && spare_.size() == kMostSpares) found = spare_.begin();
  if (found == spare_.end()) return std::make_unique<CheckedBatch>(*this);
  auto taken = std::move(*found);
  spare_.erase(found);
  return taken;
}

void Checker::give_back(std::unique_ptr<CheckedBatch> batch) noexcept {
  const std::lock_guard lock(spare_mutex_);
  spare_.push_back(std::move(batch));
  std::size_t bytes = 0;
  for (const auto& spare : spare_) bytes += spare->memory_bytes();
  for (; spare_.size() > kMostSpares || bytes > kMostSpareBytes; spare_.erase(spare_.begin())) {
    bytes -= spare_.front()->memory_bytes();
  }
}

}  // namespace plait::detail
