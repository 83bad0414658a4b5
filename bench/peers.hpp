// Baselines that are Python packages, measured in the same run by one child process. That is
// $PLAIT_PEER_PYTHON, or else python3.
#pragma once

#include <functional>
#include <string>
#include <string_view>

#include "harness.hpp"

namespace plait::bench {

/// Reports `row` with the value of `expression` as its baseline. `source` is an embedded file of
/// bench/peers, which is run once and may import `timing`. If a package that it imports is missing,
/// the row has no baseline, and says why. Any other exception fails the group.
void report_against_peer(Row row, std::string_view source, const std::string& expression);

/// The median time of what `record` records, in microseconds, when it is recorded and submitted
/// ten times in a row on one stream. peers/timing.py times a peer in the same way.
double back_to_back(const Device& device, const std::function<void(Commands&)>& record);

/// Fills a view of a floating type, or of i8, with numbers from about -2 to 2 (-100 to 100) that
/// look random. Element n, in row-major order, is element n % kRandomPeriod.
void fill_randomly(const AnyBuffer& dense, unsigned seed = 1);
inline constexpr std::size_t kRandomPeriod = 1000003;

}  // namespace plait::bench
