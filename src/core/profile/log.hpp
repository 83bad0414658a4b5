// What a profiler has seen, as plain data of bounded size. Times are nanoseconds of the host's
// steady clock.
#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <vector>

#include <plait/profile.hpp>

namespace plait::profiling {

inline constexpr std::uint32_t kNone = 0xffffffff;

/// What commands are counted under.
struct Heading {
  std::uint32_t name;  ///< An index into Totals::names.
  std::array<std::uint32_t, 3> groups;
  bool on_host;
  bool is_kernel = false;  ///< One may well be named "copy".
  friend bool operator==(const Heading&, const Heading&) = default;
};

struct Row {
  Heading heading;
  std::uint64_t calls = 0, bytes = 0;
  std::int64_t time = 0, critical = 0;
};

/// The length of a union of intervals that come roughly in order.
class Coverage {
 public:
  void add(std::int64_t start, std::int64_t end);
  std::int64_t covered() const;
  std::int64_t extent() const { return first_ < last_ ? last_ - first_ : 0; }

 private:
  struct Interval {
    std::int64_t start, end;
  };
  static void merge(std::vector<Interval>& intervals);

  std::vector<Interval> recent_;
  std::int64_t horizon_ = INT64_MIN;  // What came before it is only a sum, `settled_`.
  std::int64_t settled_ = 0;
  std::int64_t first_ = INT64_MAX, last_ = INT64_MIN;
};

struct Totals {
  std::string device;
  std::vector<std::string> names;
  std::vector<Row> rows;
  std::uint64_t submissions = 0;
  Coverage busy;
};

struct Trace {
  static constexpr std::size_t kMostSlices = 1 << 18, kMostArrows = 1 << 19, kMostSamples = 1 << 16;
  struct Slice {
    std::int64_t start, end;
    std::uint64_t bytes, submission;
    std::uint32_t row;
    std::uint32_t writes;  ///< The name of a buffer, or kNone.
    bool critical;
  };
  struct Arrow {
    std::uint32_t from, to;
  };
  struct Sample {
    std::int64_t time;
    std::uint64_t active, cached;
  };

  std::vector<Slice> slices;
  std::vector<Arrow> arrows;
  std::vector<Sample> memory;
  std::uint64_t left_out = 0;  ///< Commands.
};

Profile summarize(const Totals& totals, bool by_grid);

/// The events of one device, each behind a comma. Times count from `origin`.
std::string trace_events(const Totals& totals, const Trace& trace, std::uint32_t process,
                         std::int64_t origin);
/// Throws io.
void write_trace_file(const std::filesystem::path& path, const std::string& events);

}  // namespace plait::profiling
