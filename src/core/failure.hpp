// How an error during execution is kept until it has reached everyone that it concerns.
#pragma once

#include <atomic>
#include <cstdint>
#include <map>
#include <memory>
#include <utility>
#include <vector>

#include <plait/error.hpp>

#include "schedule/footprint.hpp"

namespace plait::detail {

/// Shared by the work that failed and by all work that failed because of it.
struct Failure {
  explicit Failure(Error cause) : error(std::move(cause)) {}
  [[noreturn]] void raise() {
    seen = true;
    throw error;
  }

  const Error error;
  std::atomic<bool> seen = false;
};

/// The failures that a synchronize is still to report.
class Unseen {
 public:
  void add(const std::shared_ptr<Failure>& failure);
  void raise_oldest();  ///< Does nothing if all have been seen.

 private:
  std::vector<std::shared_ptr<Failure>> failures_;
};

/// The bytes of one allocation that failed work was to write. A block's earlier owners have lower
/// generations, and their poison does not count.
class Poison {
 public:
  bool empty() const { return ranges_.empty(); }
  void add(const schedule::Footprint& bytes, std::uint64_t generation,
           const std::shared_ptr<Failure>& failure);
  void remove(const schedule::Footprint& bytes);
  void forget_before(std::uint64_t generation);
  std::shared_ptr<Failure> find(const schedule::Footprint& bytes) const;

 private:
  struct Range {
    std::uint64_t end;
    std::shared_ptr<Failure> failure;
  };
  void remove(std::uint64_t begin, std::uint64_t end);

  std::map<std::uint64_t, Range> ranges_;
  std::uint64_t generation_ = 0;
};

}  // namespace plait::detail
