// How a list runs: the parts that the queue orders, each with its graph. A plan depends only on the
// list's shape, so lists that repeat a shape share it.
#pragma once

#include <atomic>
#include <memory>
#include <mutex>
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
  /// Of the loops among the items, as `graph` lists them. They have no summaries.
  std::vector<Part> bodies = {};
  /// Earlier parts that it must follow although their summaries do not conflict with its own. It
  /// fails if one of them does. See shared_reads.cpp.
  std::vector<std::uint32_t> follows = {};
};

class Fusion;

/// What has been fused of the lists of one shape; see fusion.hpp.
struct Fusions {
  std::atomic<bool> has_come = false;  ///< Such a list has been submitted.
  std::atomic<bool> in_vain = false;   ///< None has gained from it.
  std::mutex mutex;
  std::vector<std::pair<hal::Digest, std::shared_ptr<Fusion>>> by_geometry;  ///< The latest first.
};

/// Running the parts one after another is right. Most lists have one.
struct Plan : std::vector<Part> {
  std::shared_ptr<Fusions> fusions = {};  ///< Null if its lists are never fused.
};

/// The commands that do something, without waits, signals and the bodies of loops.
std::vector<schedule::Item> effective_items(const Recording& recording);
/// The same of one loop's body.
std::vector<schedule::Item> body_items(const Recording& recording, std::size_t loop);

/// A digest of the list's shape: its kernels, and which bytes of which slot each command accesses.
/// Addresses, values and grids are no part of it.
hal::Digest shape_of(const Recording& recording);
/// How many commands and operands it has.
std::size_t size_of_shape(const Recording& recording);

/// Schedules the list, unless the device has a plan for its shape already.
std::shared_ptr<const Plan> plan_for(const Recording& recording);

}  // namespace plait::detail
