#include "core/lower/fusion.hpp"

#include <algorithm>
#include <deque>

#include "base/error.hpp"
#include "base/hash.hpp"
#include "core/fuse/background.hpp"
#include "core/state/device_state.hpp"
#include "core/state/kernel_state.hpp"
#include "os/thread_storage.hpp"

namespace plait::detail {
namespace {

constexpr std::size_t kMostGeometries = 8;  // Of one shape.
constexpr std::ptrdiff_t kMostPitches = 4;  // Of one geometry.
// A shape that has gained nothing is looked at again so often, since its grids may have changed.
constexpr std::uint32_t kListsBetweenLooks = 61;

struct Abandoned {};

// Each loaded kernel takes memory in the driver, or mappings. So a device that has too many forgets
// the oldest fusions. Programs keep theirs, and other lists that come back are fused again.
class LoadedFusions {
 public:
  void add(const std::weak_ptr<Fusions>& owner, const Fusion* fusion, std::size_t kernels) {
    constexpr std::size_t kMostKernels = 2048;
    const std::lock_guard lock(mutex_);
    entries_.push_back({owner, fusion, kernels});
    for (kernels_ += kernels; kernels_ > kMostKernels; entries_.pop_front()) {
      const Entry& oldest = entries_.front();
      kernels_ -= oldest.kernels;
      const std::shared_ptr<Fusions> fusions = oldest.owner.lock();
      if (!fusions) continue;
      const std::lock_guard theirs(fusions->mutex);
      std::erase_if(fusions->by_geometry,
                    [&](const auto& one) { return one.second.get() == oldest.fusion; });
    }
  }

 private:
  struct Entry {
    std::weak_ptr<Fusions> owner;
    const Fusion* fusion;  // Only to be compared.
    std::size_t kernels;
  };

  std::mutex mutex_;
  std::deque<Entry> entries_;
  std::size_t kernels_ = 0;
};

// The parts come first, in their order.
std::vector<Sketch::Section> sections_of(const Plan& plan) {
  std::vector<const Part*> parts;
  for (const Part& part : plan) parts.push_back(&part);
  std::vector<Sketch::Section> sections;
  for (std::size_t at = 0; at < parts.size(); ++at) {
    const Part& part = *parts[at];
    Sketch::Section& section = sections.emplace_back();
    if (part.kind == Kind::batch) section.items = part.items;
    for (std::size_t loop = 0; loop < part.bodies.size(); ++loop) {
      section.bodies.emplace_back(part.graph.bodies[loop].command, parts.size());
      parts.push_back(&part.bodies[loop]);
    }
  }
  return sections;
}

}  // namespace

/// The part of the work that needs no device, so the background can do it without keeping one open.
class Fusion::Compilation {
 public:
  explicit Compilation(const PlannedList& list)
      : sketch(*list.recording, sections_of(*list.plan)) {}

  /// Returns at once if it is done, and else waits for any other thread that is at it.
  void finish(const Checkpoint& checkpoint) {
    const std::lock_guard lock(mutex_);
    if (!launches) launches = plan_launches(sketch, checkpoint);
  }

  const Sketch sketch;
  std::optional<PlannedLaunches> launches;

 private:
  std::mutex mutex_;
};

std::shared_ptr<Fusion::Compilation> Fusion::compilation_for(const PlannedList& list) {
  const std::lock_guard lock(mutex_);
  if (!compilation_ && !is_settled()) compilation_ = std::make_shared<Compilation>(list);
  return compilation_;
}

void Fusion::note_submission(const PlannedList& list) {
  if (queued_ || submissions_++ == 0 || queued_.exchange(true)) return;
  const std::weak_ptr<Compilation> wanted = compilation_for(list);
  queued_ = fuse_in_background([wanted, fusion = weak_from_this(),
                                device = list.recording->device().weak_from_this()] {
    const Checkpoint checkpoint = [&] {
      if (fusion.expired() || is_fusing_stopped()) throw Abandoned{};
    };
    try {
      const std::shared_ptr<Compilation> compilation = wanted.lock();
      if (!compilation) return;
      compilation->finish(checkpoint);
      checkpoint();
      const std::shared_ptr<DeviceState> open = device.lock();
      if (const auto own = open ? fusion.lock() : nullptr) own->load(*compilation, *open);
    } catch (...) {  // NOLINT(bugprone-empty-catch): the list goes on running as it was recorded.
    }
  });
}

void Fusion::settle(const PlannedList& list) {
  const std::shared_ptr<Compilation> compilation = compilation_for(list);
  if (!compilation) return;
  compilation->finish([] {});
  load(*compilation, list.recording->device());
}

const hal::Kernel* Fusion::kernel_for(const PlannedLaunch& launch, DeviceState& device) {
  const auto known = std::ranges::find_if(kernels_, [&](const auto& kernel) {
    return &kernel->artifact() == launch.dispatch.artifact.get();
  });
  if (known != kernels_.end()) return known->get();
  check_features(*launch.dispatch.artifact, device);
  kernels_.push_back(
      own(device.noting([&] { return device.backend->create_kernel(launch.dispatch.artifact); })));
  return kernels_.back().get();
}

hal::Graph Fusion::load_section(std::span<const PlannedLaunch> launches, const Sketch& sketch,
                                std::vector<schedule::RangeAccess>& accesses, DeviceState& device) {
  std::vector<schedule::Item> items;
  for (const PlannedLaunch& launch : launches) {
    std::string reason = launch.reason;
    const hal::Kernel* kernel = nullptr;
    try {
      if (launch.dispatch.artifact) kernel = kernel_for(launch, device);
    } catch (const Error& error) {
      reason = text("the device does not take their kernel: {}", error.what());
    }
    if (kernel == nullptr) {
      for (const std::uint32_t command : launch.commands) {
        items.push_back(sketch.items[command]);
        launches_.push_back({{command}, {}, reason});
      }
      continue;
    }
    const auto first = static_cast<std::uint32_t>(accesses.size());
    launch.dispatch.add_accesses(accesses);
    items.push_back({sketch.commands.size() + dispatches_.size(), first,
                     static_cast<std::uint32_t>(accesses.size()) - first,
                     identity_of(kernel, Kind::batch, hal::Op::dispatch)});
    dispatches_.push_back({launch.dispatch, kernel});
    launches_.push_back(
        {{launch.commands.begin(), launch.commands.end()}, launch.dispatch.artifact->name, reason});
  }
  return schedule::build_graph({items, accesses, sketch.spaces});
}

void Fusion::load(Compilation& compilation, DeviceState& device) {
  const std::lock_guard loading(loading_);
  if (is_settled()) return;
  device.check();
  dispatches_.clear();
  launches_.clear();
  graphs_.clear();
  std::vector<schedule::RangeAccess> accesses = compilation.sketch.accesses;
  for (const std::vector<PlannedLaunch>& section : *compilation.launches) {
    graphs_.push_back(load_section(section, compilation.sketch, accesses, device));
  }
  for (std::size_t at = 0; at < graphs_.size(); ++at) {
    for (const auto& [loop, body] : compilation.sketch.sections[at].bodies) {
      graphs_[at].bodies.push_back({loop, &graphs_[body]});
    }
  }
  if (dispatches_.empty()) graphs_.clear();
  std::size_t loaded = kernels_.size();
  for (const Dispatch& dispatch : dispatches_) loaded += dispatch.arguments.stages.size();
  if (loaded != 0) {
    device.attached.get<LoadedFusions>("fusions", [] { return std::make_shared<LoadedFusions>(); })
        .add(owner_, this, loaded);
  }
  const std::lock_guard lock(mutex_);
  settled_.store(true, std::memory_order_release);
  compilation_ = nullptr;
}

bool Fusion::fits(const Recording& list) const {
  return std::ranges::all_of(dispatches_,
                             [&](const Dispatch& one) { return one.arguments.fits(list); });
}

bool Fusion::suits(const PlannedList& list, const hal::Digest& geometry) const {
  const std::shared_ptr<Fusions>& fusions = list.plan->fusions;
  return geometry == geometry_ && !owner_.owner_before(fusions) && !fusions.owner_before(owner_) &&
         (!is_settled() || fits(*list.recording));
}

PlannedList Fusion::apply(const PlannedList& list) const {
  if (changes_nothing() || !fits(*list.recording)) return list;
  auto fused = RecordingPool::take(list.recording->device());
  fused->copy_from(*list.recording);
  fused->hold(*dispatches_[0].kernel, shared_from_this());
  for (const Dispatch& dispatch : dispatches_)
    dispatch.arguments.append_to(*fused, *dispatch.kernel);
  return {std::move(fused), list.plan, graphs_.data()};
}

std::shared_ptr<Fusion> find_fusion(const PlannedList& list, bool insists,
                                    std::shared_ptr<Fusion> own) {
  if (!list.plan->fusions) return nullptr;
  Fusions& fusions = *list.plan->fusions;
  auto& geometry = thread_own<Geometry, Fusion>();
  find_geometry(*list.recording, geometry);
  const hal::Digest key = digest_of(std::span<const std::uint64_t>(geometry));
  if (own && own->suits(list, key)) return own;
  std::shared_ptr<Fusion> evicted;  // Destroyed unlocked.
  const auto lock = lock_briskly(fusions.mutex);
  auto& known = fusions.by_geometry;
  auto found =
      std::ranges::find_if(known, [&](const auto& one) { return one.second->suits(list, key); });
  if (found == known.end()) {
    const auto is_alike = [&](const auto& one) { return one.first == key; };
    if (!insists && std::ranges::count_if(known, is_alike) >= kMostPitches) return nullptr;
    if (known.size() == kMostGeometries) {
      evicted = std::move(known.back().second);
      known.pop_back();
    }
    found = known.emplace(known.end(), key, std::make_shared<Fusion>(list.plan->fusions, key));
  }
  std::rotate(known.begin(), found, found + 1);
  const auto is_in_vain = [](const auto& entry) {
    return entry.second->is_settled() && entry.second->changes_nothing();
  };
  fusions.in_vain = std::ranges::all_of(known, is_in_vain);
  return known.front().second;
}

PlannedList fused_if_ready(PlannedList list) {
  Fusions* fusions = list.plan->fusions.get();
  if (fusions == nullptr || !fusions->has_come.exchange(true)) return list;
  thread_local std::uint32_t skipped = 0;
  if (fusions->in_vain.load(std::memory_order_relaxed) && ++skipped % kListsBetweenLooks != 0)
    return list;
  const std::shared_ptr<Fusion> fusion = find_fusion(list, false);
  if (!fusion) return list;
  if (fusion->is_settled()) return fusion->apply(list);
  fusion->note_submission(list);
  return list;
}

}  // namespace plait::detail
