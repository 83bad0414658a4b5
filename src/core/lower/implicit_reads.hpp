// What commands read without naming it: textures through bindless handles, and the structures that
// another refers to. That can change between recording and submission, and between the submissions
// of a Program, so it is added to a copy of the list each time.
#pragma once

#include <atomic>
#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <vector>

#include "core/list/draft.hpp"

namespace plait::detail {

class Recording;
class Resource;

/// The resources of one device that have a bindless handle. It holds none of them. Thread-safe.
class BindlessHandles {
 public:
  /// `part` of the resource has one now. Each part is added once.
  void add(Resource& resource, const schedule::Footprint& part);
  void remove(const Resource& resource) noexcept;

  /// Rises with each resource that is added.
  std::uint64_t version() const { return version_.load(std::memory_order_acquire); }
  /// Makes `list` hold those that were added after `version` and still have a user. Holding the
  /// others too would keep them for as long as lists overlap.
  void hold_in(Recording& list, std::uint64_t version);
  /// Reads of the parts that have a handle, of the resources that `list` holds.
  std::vector<Operand> reads_of(const Recording& list);

 private:
  struct Entry {
    Resource* resource;
    std::vector<schedule::Footprint> parts;
  };

  std::mutex mutex_;
  std::map<std::uint64_t, Entry> entries_;  // By the version that each made.
  std::atomic<std::uint64_t> version_ = 0;
};

/// A copy of `list` in which commands also read what they reach now.
std::shared_ptr<Recording> with_implicit_reads(const Recording& list);

}  // namespace plait::detail
