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

/// Why one list failed. Those that follow from one cause are numbered, and seeing one counts as
/// seeing those before it.
class Failure {
 public:
  explicit Failure(Error own) : error(own), cause_(std::make_shared<Cause>(std::move(own))) {}
  /// Of a list that could not run because of `earlier`.
  Failure(const Failure& earlier, const char* why);

  bool seen() const { return cause_->seen >= number_; }
  void see();
  [[noreturn]] void raise() {
    see();
    throw error;
  }

  const Error error;

 private:
  struct Cause {
    explicit Cause(Error first) : error(std::move(first)) {}
    const Error error;
    std::atomic<std::uint64_t> count = 1, seen = 0;
  };

  std::shared_ptr<Cause> cause_;
  std::uint64_t number_ = 1;
};

/// The failures that a synchronize is still to report.
class UnreportedFailures {
 public:
  void add(const std::shared_ptr<Failure>& failure);
  /// And counts the others as seen. Does nothing if all have been.
  void raise_oldest();

 private:
  std::vector<std::shared_ptr<Failure>> failures_;
};

/// The bytes of one allocation that failed work was to write. Poison of an earlier generation
/// does not count.
class FailedBytes {
 public:
  /// The block's owner and, for a Program's temporary, the submission.
  using Generation = std::pair<std::uint64_t, std::uint64_t>;

  bool empty() const { return ranges_.empty(); }
  void add(const schedule::Footprint& bytes, Generation generation,
           const std::shared_ptr<Failure>& failure);
  void remove(const schedule::Footprint& bytes);
  void forget_before(Generation generation);
  std::shared_ptr<Failure> find(const schedule::Footprint& bytes) const;

 private:
  struct Range {
    std::uint64_t end;
    std::shared_ptr<Failure> failure;
  };
  void remove(std::uint64_t begin, std::uint64_t end);

  std::map<std::uint64_t, Range> ranges_;
  Generation generation_;
};

}  // namespace plait::detail
