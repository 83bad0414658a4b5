// How a list runs: the parts that the queue orders, each with its graph. A plan depends only on the
// list's shape, so lists that repeat a shape share it.
#pragma once

#include <memory>
#include <vector>

#include "core/list/recording.hpp"
#include "schedule/summary.hpp"

namespace plait::detail {

/// Commands that are handed over together. Waits, signals and host steps are parts of their own.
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

/// A digest of the list's shape: its kernels, and which bytes of which slot each command accesses.
/// Addresses, values and grids are no part of it.
hal::Digest shape_of(const Recording& recording);
/// How many commands and operands it has.
std::size_t size_of_shape(const Recording& recording);

/// Schedules the list, unless the device has a plan for its shape already.
std::shared_ptr<const Plan> plan_for(const Recording& recording);

}  // namespace plait::detail
