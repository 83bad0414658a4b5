// The profiler's outputs: the public functions, the reports that the environment asks for, and
// NVTX.
#include "core/profile/hooks.hpp"

#ifdef PLAIT_HAS_NVTX
#include <nvtx3/nvToolsExt.h>
#endif

#include <cstdio>
#include <cstdlib>
#include <list>
#include <map>

#include <plait/device.hpp>

#include "base/error.hpp"
#include "base/profiling.hpp"
#include "core/common/internal.hpp"
#include "core/common/settings.hpp"
#include "core/profile/profiler.hpp"
#include "core/queue/exit.hpp"
#include "os/environment.hpp"
#include "os/page.hpp"
#include "os/paths.hpp"

namespace plait {
namespace profiling {
namespace {

using detail::Kind;
using detail::Work;

#ifdef PLAIT_HAS_NVTX
// Null unless a tool is listening.
nvtxDomainHandle_t domain() {
  static const nvtxDomainHandle_t handle = nvtxDomainCreateA("Plait");
  return handle;
}
void push_range(const std::string& label) {
  nvtxEventAttributes_t range = {};
  range.version = NVTX_VERSION;
  range.size = NVTX_EVENT_ATTRIB_STRUCT_SIZE;
  range.messageType = NVTX_MESSAGE_TYPE_ASCII;
  range.message.ascii = label.c_str();
  nvtxDomainRangePushEx(domain(), &range);
}
void pop_range() { nvtxDomainRangePop(domain()); }
#else
void* domain() { return nullptr; }
void push_range(const std::string& /*label*/) {}
void pop_range() {}
#endif

// "saxpy -> y, copy -> z and 3 more".
std::string label_for(const Work& work) {
  constexpr std::size_t kMostNamed = 4;
  const detail::Recording& recording = *work.resources.recording;
  const std::span<const schedule::Item> items = work.part->items;
  std::string label;
  for (const schedule::Item& item : items.first(std::min(items.size(), kMostNamed))) {
    if (!label.empty()) label += ", ";
    label += work.kind == Kind::step ? recording.name(item.command)
                                     : std::string(label_of(recording.command(item.command)));
    const std::string_view written = written_label(work, item.command);
    if (!written.empty()) label.append(" -> ").append(written);
  }
  if (items.size() > kMostNamed) label += text(" and {} more", items.size() - kMostNamed);
  return as_utf8(label);
}

// All traces of a process count from here.
std::int64_t origin() {
  static const std::int64_t time = nanoseconds_now();
  return time;
}

// Makes each device's report once: when it closes, or at exit if it never does.
class Reports {
 public:
  void add(const Profiler& profiler) {
    if constexpr (kInBrowser) return;  // It has no environment, and need not link a file system.
    Request request = {&profiler, is_switched_on("PLAIT_PROFILE"),
                       environment_variable("PLAIT_PROFILE") == "grid",
                       to_path(environment_variable("PLAIT_TRACE"))};
    if (!request.table && request.trace.empty()) return;
    // The program may change its directory.
    if (std::error_code error; !request.trace.empty()) {
      const auto whole = std::filesystem::absolute(request.trace, error);
      if (!error) request.trace = whole;
    }
    [[maybe_unused]] static const bool registered = [] {
      at_exit([] { process_wide<Reports>().close(nullptr); });
      detail::drain_at_exit();  // Registered last, so that work finishes before the reports.
      return true;
    }();
    const std::lock_guard lock(mutex_);
    requests_.push_back(std::move(request));
  }

  /// Makes the profiler's report, or all that are left if `profiler` is null.
  void close(const Profiler* profiler) noexcept {
    if constexpr (kInBrowser) return;
    const std::lock_guard lock(mutex_);
    requests_.remove_if([&](const Request& request) {
      if (profiler != nullptr && request.profiler != profiler) return false;
      warn_of([&] { fulfil(request); });
      return true;
    });
    // Each write repeats all earlier devices. So after the first few, the file is written only at
    // exit.
    constexpr std::uint32_t kWrittenAtOnce = 16;
    if (profiler != nullptr && devices_ > kWrittenAtOnce) return;
    for (auto& entry : files_) {
      if (!std::exchange(entry.second.changed, false)) continue;
      warn_of([&] { write_trace_file(entry.first, entry.second.events); });
    }
  }

 private:
  struct Request {
    const Profiler* profiler;
    bool table, by_grid;
    std::filesystem::path trace;
  };
  struct File {
    std::string events;
    bool changed = false;
  };

  template <class Call>
  static void warn_of(const Call& call) noexcept {
    try {
      call();
    } catch (const std::exception& error) {
      detail::warn(text("PLAIT_TRACE: {}", error.what()));
    }
  }

  void fulfil(const Request& request) {
    constexpr std::size_t kMostBytes = std::size_t{256} << 20;
    const Profile summary = request.profiler->summary(request.by_grid);
    if (request.table && !summary.rows.empty()) std::fputs(summary.table().c_str(), stderr);
    if (request.trace.empty()) return;
    File& file = files_[request.trace];
    if (file.events.size() >= kMostBytes) {
      fail(Errc::io, "the trace is full, and leaves out {}", summary.device);
    }
    file.events += request.profiler->events(++devices_, origin());
    file.changed = true;
  }

  std::mutex mutex_;
  std::list<Request> requests_;
  std::map<std::filesystem::path, File> files_;
  std::uint32_t devices_ = 0;
};

// It is called before admission, while the list's buffers cannot have a new owner.
void observe(std::span<const std::shared_ptr<Work>> works) {
  for (const auto& work : works) {
    work->observer = std::make_unique<WorkProfile>();
    if (domain() != nullptr && (work->kind == Kind::batch || work->kind == Kind::step)) {
      WorkProfile::of(*work).label = label_for(*work);
    }
  }
  if (Profiler* profiler = works[0]->device->profiler.get()) profiler->prepare(works);
}

Profiler& profiler_of(const Device& device, const char* what) {
  const detail::DeviceState& state = *detail::Internal::state(device, "device");
  if (state.inherited()) state.check();
  if (!state.profiler) {
    fail(Errc::invalid_argument,
         "{}: device {} is not profiled; open it with DeviceOptions::profile, or set "
         "PLAIT_PROFILE=1",
         what, state.traits.info.id);
  }
  return *state.profiler;
}

}  // namespace

DeviceOptions with_environment(DeviceOptions options) {
  const std::string asked = environment_variable("PLAIT_PROFILE");
  if (!asked.empty() && asked != "0" && asked != "1" && asked != "grid") {
    fail(Errc::invalid_argument, "PLAIT_PROFILE is '{}', but must be 0, 1 or grid", asked);
  }
  options.profile |=
      is_switched_on("PLAIT_PROFILE") || !environment_variable("PLAIT_TRACE").empty();
  return options;
}

void attach(detail::DeviceState& device, const DeviceOptions& options) {
  if (options.profile || (wants_labels(options) && domain() != nullptr)) device.observe = observe;
  if (!options.profile) return;
  origin();
  const auto close = [](const Profiler* profiler) {
    process_wide<Reports>().close(profiler);
    delete profiler;
  };
  device.profiler = {new Profiler(device), close};
  process_wide<Reports>().add(*device.profiler);
}

void WorkProfile::retires(Work& work) noexcept {
  try {
    if (Profiler* profiler = work.device->profiler.get()) profiler->retire(work);
  } catch (...) {  // NOLINT(bugprone-empty-catch): the work has run, and only goes uncounted.
  }
}

void WorkProfile::launch_begins() noexcept {
  if (!label.empty()) push_range(label);
  launched = nanoseconds_now();
}

void WorkProfile::launch_ends() noexcept {
  returned = nanoseconds_now();
  if (!label.empty()) pop_range();
}

}  // namespace profiling

Profile profile(const Device& device, const ProfileOptions& options) {
  return profiling::profiler_of(device, "profile").summary(options.by_grid);
}

void reset_profile(const Device& device) {
  profiling::profiler_of(device, "reset_profile").reset();
}

void write_trace(const Device& device, const std::filesystem::path& path) {
  profiling::write_trace_file(
      path, profiling::profiler_of(device, "write_trace").events(1, profiling::origin()));
}

}  // namespace plait
