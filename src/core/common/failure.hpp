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

/// Why one list failed. The failures that follow from one cause are numbered. Reporting one to the
/// user counts as reporting those before it.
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
  /// Call it when work has ended with this failure. If the user never sees a failure of the same
  /// cause, a warning is printed when the last of them is destroyed, or at exit.
  void must_be_seen();
  static void warn_of_unseen();

  const Error error;

 private:
  struct Cause {
    explicit Cause(Error first) : error(std::move(first)) {}
    Cause(const Cause&) = delete;
    Cause& operator=(const Cause&) = delete;
    ~Cause();
    void warn_if_unseen() const;

    const Error error;
    std::atomic<std::uint64_t> count = 1, seen = 0;
    std::atomic<std::uint64_t> watch_key = 0;  // Its key in Watched, once it must be seen.
  };
  struct Watched;

  std::shared_ptr<Cause> cause_;
  std::uint64_t number_ = 1;
};

/// The failures that a synchronize is still to report.
class UnreportedFailures {
 public:
  void add(const std::shared_ptr<Failure>& failure);
  bool empty() const { return failures_.empty(); }
  /// Throws the oldest that nobody has seen, if there is one, and counts the others as seen.
  void raise_oldest();

 private:
  std::vector<std::shared_ptr<Failure>> failures_;
};

/// The bytes of one allocation that failed work was to write. Using them fails too, until something
/// overwrites them. Those of an earlier generation do not count.
class FailedBytes {
 public:
  /// Allocation::generation and, for a Program's temporary, the number of the submission.
  using Generation = std::pair<std::uint64_t, std::uint64_t>;

  struct Range {
    std::uint64_t end;
    std::shared_ptr<Failure> failure;
  };
  using Ranges = std::map<std::uint64_t, Range>;  ///< By their first bytes.

  bool empty() const { return ranges_.empty(); }
  void add(const schedule::Footprint& bytes, Generation generation,
           const std::shared_ptr<Failure>& failure);
  /// Moves what it removes to `removed`, if given, so that `restore` can put it back.
  void remove(const schedule::Footprint& bytes, Ranges* removed = nullptr);
  void restore(Ranges& removed) { ranges_.merge(removed); }
  void forget_before(Generation generation);
  std::shared_ptr<Failure> find(const schedule::Footprint& bytes) const;

 private:
  void remove(std::uint64_t begin, std::uint64_t end, Ranges* removed = nullptr);

  Ranges ranges_;
  Generation generation_;
};

}  // namespace plait::detail
