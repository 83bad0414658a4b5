#pragma once

#include <future>
#include <memory>
#include <vector>

#include <plait/plait.hpp>

namespace plait::test {

/// Work that has been released, and runs until it is told to stop.
class Busy {
 public:
  Busy(Commands list, std::vector<Use> uses) {
    list.host(std::move(uses), [stop = stop_.get_future().share()](auto) { stop.wait(); });
    submission = list.submit();
  }
  Busy(const Busy&) = delete;
  Busy& operator=(const Busy&) = delete;
  ~Busy() { stop(); }

  void stop() {
    if (!std::exchange(stopped_, true)) stop_.set_value();
  }

  Submission submission;

 private:
  std::promise<void> stop_;
  bool stopped_ = false;
};

/// Records a command that fails with "on purpose" instead of writing `target`.
inline void record_failure(Commands& list, const AnyBuffer& target) {
  list.host({{target, Access::write}}, [](auto) { throw std::runtime_error("on purpose"); });
}

}  // namespace plait::test
