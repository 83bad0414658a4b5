#include "core/queue/reports.hpp"

#include <algorithm>
#include <atomic>
#include <cstdio>
#include <cstring>
#include <iterator>
#include <utility>

#include "base/error.hpp"
#include "base/math.hpp"
#include "core/checked/mistakes.hpp"
#include "core/common/recorded_index.hpp"
#include "core/list/pass.hpp"
#include "core/queue/proofs.hpp"
#include "shader/printing.hpp"

namespace plait::detail {
namespace {

constexpr std::size_t kReportsInChunk = 256;
constexpr std::size_t kMostKeptReports = 16;  // By one lease that is not in use.
constexpr std::size_t kMostKeptPrograms = 64;
constexpr std::size_t kMostKeptBytes = std::size_t{128} << 20;
constexpr std::size_t kChunkOfReports = kReportsInChunk * shader::kReportBytes;

// Host code can write anywhere, so its back end need not know of reports at all.
struct HostReports final : hal::Memory {
  HostReports() {
    heap = hal::Heap::shared;
    bytes = storage.size();
    host = storage.data();
    address = address_of(host);
  }

  alignas(shader::kReportBytes) std::array<std::byte, kChunkOfReports> storage;
};

bool is_long(const hal::Binding& report) { return report.bytes == shader::kLongReportBytes; }

// Fills in the ReportArguments of the graph's commands, and returns the bytes of report that they
// need, or zero if there are none. `data` is the list's, or a copy.
std::size_t point_to_report(const Recording& list, const hal::Graph& graph, std::byte* data,
                            const hal::Binding& report) {
  const std::uint64_t address = report.memory->address + report.offset;
  std::size_t needed = 0;
  const hal::Kernel* latest = nullptr;
  std::uint32_t offset = 0;  // Of its ReportArgument.
  const auto fill_in = [&](const hal::Kernel& kernel, std::byte* block, std::uint32_t command,
                           std::uint32_t draw_or_proof) {
    if (std::exchange(latest, &kernel) != &kernel) {
      offset = kernel.signature().report;
      if (offset == 0) return;
      needed = std::max(needed, shader::has_log(kernel.signature()) ? shader::kLongReportBytes
                                                                    : shader::kReportBytes);
    }
    if (offset == 0) return;
    const hal::ReportArgument argument = {address, command, {draw_or_proof}};
    std::memcpy(block + offset, &argument, sizeof argument);
  };
  graph.for_each_command([&](std::uint32_t at) {
    const hal::Command& command = list.command(at);
    std::byte* const own = data + command.data_offset;
    if (command.op == hal::Op::dispatch) {
      fill_in(*command.kernel, own, at, prove_indices(*command.kernel, own));
    } else if (command.op == hal::Op::render) {
      for (std::uint32_t index = 0; const hal::DrawCall& draw : pass_of(list, at).draws()) {
        fill_in(*draw.pipeline, own + draw.block, at, index++);
      }
    }
  });
  return needed;
}

// Null if the list has no such dispatch or draw.
const hal::Kernel* kernel_at(const Recording& list, std::size_t index, std::size_t draw) {
  const hal::Op op = index < list.size() ? list.command(index).op : hal::Op::none;
  if (op == hal::Op::dispatch) return list.command(index).kernel;
  if (op != hal::Op::render || draw >= pass_of(list, index).draw_count) return nullptr;
  return pass_of(list, index).draws()[draw].pipeline;
}

// Says whether the batch has printed.
bool print_log(const Recording& list, const std::byte* report) {
  const shader::Log log = shader::read_log(report, [&](std::uint32_t index, std::uint32_t draw) {
    const hal::Kernel* kernel = kernel_at(list, index, draw);
    return kernel != nullptr ? &kernel->signature() : nullptr;
  });
  std::fwrite(log.text.data(), 1, log.text.size(), stdout);
  if (log.overflowed) {
    std::printf("\n[printf filled its list's %zu KiB, and the rest is lost]\n",
                shader::kLongReportBytes >> 10);
  }
  std::fflush(stdout);
  return log.used;
}

}  // namespace

ReportPool::ReportPool(DeviceState& device)
    : device_(device),
      family_(static_cast<hal::Reports*>(device.backend->family(hal::Reports::kName))) {}

void ReportPool::attach(const LoweredList& list, std::span<const std::shared_ptr<Work>> works) {
  // These lie between the numbers of Programs and those of checked mode.
  static std::atomic<std::uint64_t> replays = std::uint64_t{1} << 62;
  if (list.plan->empty() || list.recording->size() == 0) return;
  const std::shared_ptr<ReportLease> held = take(list);
  ReportLease& lease = *held;
  const bool is_program = list.replay != 0;
  const bool ready = is_program && lease.program_ == list.replay;
  std::byte* data = list.recording->data(0) - list.recording->command(0).data_offset;
  if (is_program && !ready) {
    const std::span<const std::byte> all = list.recording->batch(list.plan->front().graph).all_data;
    lease.program_ = 0;
    lease.data_.assign(all.begin(), all.end());
    lease.reporting_.assign(list.plan->size(), false);
    lease.replay_ = replays.fetch_add(list.plan->size());
  }
  if (is_program) data = lease.data_.data();
  for (const auto& work : works) {
    if (work->kind != Kind::batch || work->role != Work::Role::user) continue;
    const auto part = static_cast<std::size_t>(work->part - list.plan->data());
    if (ready ? !lease.reporting_[part]
              : !point_to_next(lease, *list.recording, *work->batch.graph, data)) {
      continue;
    }
    work->batch.report = lease.reports_[lease.suspects_++];
    work->resources.reports = held;
    if (is_long(work->batch.report)) work->staged_bytes += shader::kLongReportBytes;
    if (!is_program) continue;
    lease.reporting_[part] = true;
    work->batch.all_data = lease.data_;
    work->batch.program = std::exchange(work->batch.replay, lease.replay_ + part);
  }
  lease.source_ = list.recording.get();
  lease.program_ = list.replay;
  works.back()->staged_bytes += lease.data_.size();
}

bool ReportPool::point_to_next(ReportLease& lease, const Recording& list, const hal::Graph& graph,
                               std::byte* data) {
  if (lease.suspects_ == lease.reports_.size()) {
    lease.reports_.push_back(new_report(shader::kReportBytes));
  }
  const auto next = lease.reports_.begin() + static_cast<std::ptrdiff_t>(lease.suspects_);
  const std::size_t needed = point_to_report(list, graph, data, *next);
  if (needed > next->bytes) {
    point_to_report(list, graph, data, *lease.reports_.insert(next, new_report(needed)));
  }
  return needed != 0;
}

// For a Program it prefers the copy that is ready, and then one of before its last change.
std::shared_ptr<ReportLease> ReportPool::take(const LoweredList& list) {
  Lease lease;
  {
    const std::lock_guard lock(mutex_);
    auto found = of_programs_.rend();
    for (auto each = of_programs_.rbegin(); list.replay != 0 && each != of_programs_.rend();
         ++each) {
      const bool ready = (*each)->program_ == list.replay;
      if (ready || (found == of_programs_.rend() && (*each)->source_ == list.recording.get())) {
        found = each;
      }
      if (ready) break;
    }
    if (found != of_programs_.rend()) {
      lease = std::move(*found);
      of_programs_.erase(std::next(found).base());
      kept_bytes_ -= lease->data_.capacity();
    } else if (!plain_.empty()) {
      lease = std::move(plain_.back());
      plain_.pop_back();
    }
  }
  if (!lease) lease = std::make_unique<ReportLease>();
  std::shared_ptr<ReportLease> held(lease.release(),
                                    [this](ReportLease* own) { give_back(Lease(own)); });
  if (held->suspects_ != 0) {
    for (const hal::Binding& report : held->reports_) clear(report);
    held->suspects_ = 0;
  }
  return held;
}

void ReportPool::give_back(Lease lease) noexcept {
  if (device_.inherited()) return;
  const std::lock_guard lock(mutex_);
  if (lease->program_ == 0) return make_plain(std::move(lease));
  kept_bytes_ += lease->data_.capacity();
  of_programs_.push_back(std::move(lease));
  while (of_programs_.size() > kMostKeptPrograms || kept_bytes_ > kMostKeptBytes) {
    kept_bytes_ -= of_programs_.front()->data_.capacity();
    make_plain(std::move(of_programs_.front()));
    of_programs_.erase(of_programs_.begin());
  }
}

void ReportPool::make_plain(Lease lease) {
  lease->program_ = 0;
  lease->data_ = std::vector<std::byte>();
  std::ranges::copy_if(lease->reports_, std::back_inserter(free_long_), is_long);
  std::erase_if(lease->reports_, is_long);
  for (auto& reports = lease->reports_; reports.size() > kMostKeptReports; reports.pop_back()) {
    free_.push_back(reports.back());
  }
  plain_.push_back(std::move(lease));
}

hal::Binding ReportPool::new_report(std::size_t bytes) {
  std::vector<hal::Binding>& free = bytes == shader::kReportBytes ? free_ : free_long_;
  const std::size_t chunk_bytes = std::max(bytes, kChunkOfReports);
  std::unique_lock lock(mutex_);
  if (free.empty()) {
    lock.unlock();
    std::unique_ptr<hal::Memory> chunk;
    if (device_.traits.target.format == hal::Format::host && bytes == shader::kReportBytes) {
      chunk = std::make_unique<HostReports>();
    } else {
      chunk = device_.noting([&] {
        return family_ != nullptr ? family_->allocate_reports(chunk_bytes)
                                  : device_.backend->allocate(hal::Heap::shared, chunk_bytes);
      });
    }
    if (!chunk) {
      fail(Errc::out_of_memory, "device {} has no {} bytes left for reports of wrong indices",
           device_.traits.info.id, chunk_bytes);
    }
    lock.lock();
    hal::Memory* memory = chunks_.emplace_back(std::move(chunk)).get();
    for (std::size_t at = chunk_bytes / bytes; at-- > 0;) {
      free.push_back({memory, at * bytes, bytes, Access::write});
    }
  }
  const hal::Binding report = free.back();
  free.pop_back();
  lock.unlock();
  clear(report);
  return report;
}

void ReportPool::clear(const hal::Binding& report) const {
  std::memset(report.memory->host + report.offset, 0, report.bytes);
  if (family_ != nullptr) device_.noting([&] { family_->clear(report); });
}

std::shared_ptr<Failure> read_report(Work& work) {
  const std::byte* bytes = work.batch.report.memory->host + work.batch.report.offset;
  const bool printed = is_long(work.batch.report) && print_log(*work.resources.recording, bytes);
  if (const auto violation = earliest_violation(bytes)) {
    return std::make_shared<Failure>(violation_error(*work.resources.recording, *violation));
  }
  if (!printed) --work.resources.reports->suspects_;
  return nullptr;
}

std::optional<shader::Violation> earliest_violation(const std::byte* report) {
  shader::Report copy;
  std::memcpy(&copy.earliest, report, sizeof copy.earliest);
  if (copy.earliest == 0) return {};
  std::memcpy(&copy, report, sizeof copy);
  const auto violations =
      std::span(copy.violations)
          .first(std::clamp<std::size_t>(copy.count, 1, copy.violations.size()));
  return std::ranges::min(violations, {}, &shader::Violation::command);
}

Error violation_error(const Recording& list, const shader::Violation& violation) {
  const std::size_t index = violation.command;
  const hal::Kernel* kernel = kernel_at(list, index, violation.draw);
  if (kernel == nullptr) {
    return {Errc::out_of_bounds, "a list's report was overwritten by a stray write"};
  }
  const bool draws = list.command(index).op == hal::Op::render;
  const std::byte* block = list.data(index);
  if (draws) block += pass_of(list, index).draws()[violation.draw].block;
  return {Errc::out_of_bounds,
          text("{} '{}' ({}command {} of its list): {}", draws ? "draw" : "dispatch",
               kernel->artifact().name, draws ? text("draw {} of ", violation.draw) : "",
               recorded_index(list.command(0), index),
               describe_violation(violation, kernel->signature(), block))};
}

}  // namespace plait::detail
