// Giving each part all the reads of a source would cost parts times resources. So two parts that
// run nothing get them: one that the source's users follow, and one that follows them all. Earlier
// lists are then ordered before the first, and later ones behind the second.
#include "core/lower/shared_reads.hpp"

#include <algorithm>
#include <map>

#include "core/list/loops.hpp"

namespace plait::detail {
namespace {

struct SharedSource {
  schedule::Item reads = {};
  std::vector<std::size_t> users;  // Parts of the old plan.
  // These two are parts of the new plan.
  std::uint32_t opening = 0;
  std::vector<std::uint32_t> placed_users;
};

// A loop stands for its whole body.
std::span<const schedule::Item> shared_reads_of(const Recording& recording, std::size_t command) {
  const auto first_from = [all = recording.shared_reads()](std::size_t least) {
    return std::ranges::lower_bound(all, least, {}, &schedule::Item::command);
  };
  return {first_from(command), first_from(next_outside(recording, command))};
}

Part marker_for(const SharedSource& source, const Recording& recording) {
  Part part = {Kind::marker, {source.reads}, {}, {}};
  schedule::Listing listing = recording.listing();
  listing.items = part.items;
  part.summary = schedule::Summary(listing);
  part.follows = source.placed_users;
  return part;
}

}  // namespace

Plan with_shared_reads(Plan plan, const Recording& recording) {
  std::map<std::uint32_t, SharedSource> sources;  // By their first access.
  std::vector<std::vector<SharedSource*>> used(plan.size());
  for (std::size_t part = 0; part < plan.size(); ++part) {
    for (const schedule::Item& item : plan[part].items) {
      for (const schedule::Item& reads : shared_reads_of(recording, item.command)) {
        SharedSource& source = sources[reads.first_access];
        if (!source.users.empty() && source.users.back() == part) continue;
        source.reads = reads;
        source.users.push_back(part);
        used[part].push_back(&source);
      }
    }
  }

  Plan result;
  const auto place = [&](Part part) {
    result.push_back(std::move(part));
    return static_cast<std::uint32_t>(result.size() - 1);
  };
  for (std::size_t part = 0; part < plan.size(); ++part) {
    // If only one part uses a source, that part has the reads as operands already.
    std::erase_if(used[part], [](const SharedSource* source) { return source->users.size() == 1; });
    for (SharedSource* source : used[part]) {
      if (source->users.front() == part) source->opening = place(marker_for(*source, recording));
      plan[part].follows.push_back(source->opening);
    }
    const std::uint32_t placed = place(std::move(plan[part]));
    for (SharedSource* source : used[part]) {
      source->placed_users.push_back(placed);
      if (source->users.back() == part) place(marker_for(*source, recording));
    }
  }
  return result;
}

}  // namespace plait::detail
