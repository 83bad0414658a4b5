// How a list runs: the parts that the queue orders, each with its graph. A plan depends only on the
// list's pattern of accesses, so lists that repeat one share it.
#pragma once

#include <memory>
#include <mutex>
#include <vector>

#include "base/lru.hpp"
#include "core/common/settings.hpp"
#include "core/list/recording.hpp"
#include "schedule/summary.hpp"

namespace plait::detail {

struct Part {
  Kind kind;
  std::vector<schedule::Item> items;  ///< In a legal order. Only a batch has several.
  hal::Graph graph;                   ///< Of a batch.
  schedule::Summary summary;
};

/// Running the parts one after another is right. Most lists have one.
using Plan = std::vector<Part>;

/// The commands that do something, without waits and signals.
std::vector<schedule::Item> effective_items(const Recording& recording);

/// Thread-safe.
class PlanCache {
 public:
  std::shared_ptr<const Plan> plan_for(const Recording& recording);

  std::optional<ForcedOrder> forced;  ///< Set when the device is opened.

 private:
  std::mutex mutex_;
  LruCache<std::shared_ptr<const Plan>> plans_{std::size_t{1} << 19};  // By commands and operands.
};

}  // namespace plait::detail
