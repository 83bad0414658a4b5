#pragma once

#include <atomic>
#include <cstdint>
#include <functional>
#include <map>
#include <mutex>
#include <vector>

#include "core/state/operand.hpp"

namespace plait::detail {

class Resource;

/// The resources of one device that have a bindless handle. It holds none of them. Thread-safe.
class BindlessHandles {
 public:
  using Filter = std::function<bool(const Allocation& resource)>;

  /// `part` of the resource has one now. Each part is added once.
  void add(Resource& resource, const schedule::Footprint& part);
  void remove(const Resource& resource) noexcept;
  /// Rises with each resource that is added.
  std::uint64_t version() const { return version_.load(std::memory_order_acquire); }
  /// Rises with each part that is added.
  std::uint64_t additions() const { return additions_.load(std::memory_order_acquire); }

  /// Those that were added after `version` and still have a user. If lists held the others too,
  /// those would live for as long as lists overlap.
  std::vector<AllocationHandle> added_after(std::uint64_t version, const Filter& wanted);
  /// Reads of the parts that have a handle. The caller must hold the resources that it wants.
  std::vector<Operand> reads(const Filter& wanted);

 private:
  struct Entry {
    Resource* resource;
    std::vector<schedule::Footprint> parts;
  };

  std::mutex mutex_;
  std::map<std::uint64_t, Entry> entries_;  // By the version that each made.
  std::atomic<std::uint64_t> version_ = 0, additions_ = 0;
};

}  // namespace plait::detail
