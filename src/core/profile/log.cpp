// The table and the trace. The trace is in the JSON form of the Trace Event Format.
#include "core/profile/log.hpp"

#include <algorithm>
#include <functional>
#include <map>
#include <queue>

#include "base/error.hpp"
#include "base/profiling.hpp"
#include "os/files.hpp"
#include "os/paths.hpp"

namespace plait {
namespace profiling {
namespace {

using std::chrono::nanoseconds;

constexpr std::size_t kMostIntervals = 1 << 16;
constexpr std::uint32_t kFirstHostLane = 1 << 20;

std::string json_string(std::string_view bytes) {
  std::string result = "\"";
  for (const char letter : as_utf8(bytes)) {
    if (letter == '"' || letter == '\\') result += '\\';
    const auto code = static_cast<unsigned char>(letter);
    code < ' ' ? result += text("\\u{:04x}", code) : result += letter;
  }
  return result + '"';
}

std::string microseconds(std::int64_t time) { return text("{}.{:03}", time / 1000, time % 1000); }

std::string describe(const std::array<std::uint32_t, 3>& groups) {
  if (groups[2] != 1) return text("{}x{}x{}", groups[0], groups[1], groups[2]);
  return groups[1] != 1 ? text("{}x{}", groups[0], groups[1]) : text("{}", groups[0]);
}

std::string describe(nanoseconds time) {
  const auto count = static_cast<double>(time.count());
  if (count < 1e6) return text("{:.2f} us", count / 1e3);
  return count < 1e9 ? text("{:.2f} ms", count / 1e6) : text("{:.2f} s", count / 1e9);
}

double ratio(nanoseconds part, nanoseconds whole) {
  return whole.count() > 0 ? static_cast<double>(part.count()) / static_cast<double>(whole.count())
                           : 0;
}

// An arrow cannot be bound to a slice without length.
std::int64_t length(const Trace::Slice& slice) {
  return std::max<std::int64_t>(slice.end - slice.start, 1);
}

// Gives each of the device's slices, or of the host's, the lowest lane that is free at its start.
// Returns the end of the lanes used.
std::uint32_t place(const Totals& totals, const Trace& trace, bool on_host,
                    std::vector<std::uint32_t>& lanes) {
  std::vector<std::pair<std::int64_t, std::uint32_t>> starts;
  for (std::uint32_t index = 0; index < trace.slices.size(); ++index) {
    const Trace::Slice& slice = trace.slices[index];
    if (totals.rows[slice.row].heading.on_host == on_host) starts.emplace_back(slice.start, index);
  }
  std::sort(starts.begin(), starts.end());
  std::priority_queue<std::uint32_t, std::vector<std::uint32_t>, std::greater<>> idle;
  std::multimap<std::int64_t, std::uint32_t> busy;
  std::uint32_t unused = on_host ? kFirstHostLane : 0;
  for (const auto& [start, index] : starts) {
    for (; !busy.empty() && busy.begin()->first <= start; busy.erase(busy.begin())) {
      idle.push(busy.begin()->second);
    }
    if (idle.empty()) idle.push(unused++);
    lanes[index] = idle.top();
    idle.pop();
    busy.emplace(start + length(trace.slices[index]), lanes[index]);
  }
  return unused;
}

}  // namespace

void Coverage::merge(std::vector<Interval>& intervals) {
  std::sort(intervals.begin(), intervals.end(),
            [](const Interval& a, const Interval& b) { return a.start < b.start; });
  std::size_t kept = 0;
  for (const Interval& next : intervals) {
    if (kept != 0 && next.start <= intervals[kept - 1].end) {
      intervals[kept - 1].end = std::max(intervals[kept - 1].end, next.end);
    } else {
      intervals[kept++] = next;
    }
  }
  intervals.resize(kept);
}

void Coverage::add(std::int64_t start, std::int64_t end) {
  first_ = std::min(first_, start);
  last_ = std::max(last_, end);
  start = std::max(start, horizon_);
  if (start >= end) return;
  if (!recent_.empty() && recent_.back().end == start) {
    recent_.back().end = end;
    return;
  }
  recent_.push_back({start, end});
  if (recent_.size() < kMostIntervals) return;
  merge(recent_);
  if (recent_.size() <= kMostIntervals / 2) return;
  const auto kept = recent_.end() - kMostIntervals / 2;
  for (auto old = recent_.begin(); old != kept; ++old) settled_ += old->end - old->start;
  horizon_ = std::prev(kept)->end;
  recent_.erase(recent_.begin(), kept);
}

std::int64_t Coverage::covered() const {
  std::vector<Interval> intervals = recent_;
  merge(intervals);
  std::int64_t sum = settled_;
  for (const Interval& interval : intervals) sum += interval.end - interval.start;
  return sum;
}

Profile summarize(const Totals& totals, bool by_grid) {
  Profile result = {.device = totals.device,
                    .rows = {},
                    .submissions = totals.submissions,
                    .elapsed = nanoseconds(totals.busy.extent()),
                    .busy = nanoseconds(totals.busy.covered())};
  using Groups = std::array<std::uint32_t, 3>;
  std::map<std::tuple<std::uint32_t, bool, Groups>, std::size_t> places;
  for (const Row& row : totals.rows) {
    if (row.calls == 0) continue;
    const Heading& heading = row.heading;
    const Groups groups = by_grid ? heading.groups : Groups();
    const auto [place, added] =
        places.try_emplace({heading.name, heading.is_kernel, groups}, result.rows.size());
    if (added) result.rows.push_back({totals.names[heading.name], groups});
    ProfileRow& sum = result.rows[place->second];
    sum.calls += row.calls;
    sum.bytes += row.bytes;
    sum.total += nanoseconds(row.time);
    sum.critical += nanoseconds(row.critical);
    result.total += nanoseconds(row.time);
    result.critical_path += nanoseconds(row.critical);
  }
  std::stable_sort(result.rows.begin(), result.rows.end(),
                   [](const ProfileRow& a, const ProfileRow& b) { return a.total > b.total; });
  return result;
}

std::string trace_events(const Totals& totals, const Trace& trace, std::uint32_t process,
                         std::int64_t origin) {
  std::string out;
  const auto event = [&](char phase, std::string_view name, std::uint32_t lane,
                         const std::string& rest) {
    out += text(",\n{{\"ph\":\"{}\",\"name\":{},\"pid\":{},\"tid\":{},{}}}", phase, name, process,
                lane + 1, rest);
  };
  const auto title = [&](std::string_view what, std::uint32_t lane, const std::string& name) {
    event('M', what, lane, text(R"("args":{{"name":{}}})", json_string(name)));
  };
  const auto since = [&](std::int64_t time) { return microseconds(time - origin); };

  title(R"("process_name")", 0,
        trace.left_out == 0
            ? totals.device
            : text("{}, without its last {} commands", totals.device, trace.left_out));
  std::vector<std::uint32_t> lanes(trace.slices.size());
  for (const bool on_host : {false, true}) {
    const std::uint32_t first = on_host ? kFirstHostLane : 0;
    const std::uint32_t end = place(totals, trace, on_host, lanes);
    for (std::uint32_t lane = first; lane < end; ++lane) {
      title(R"("thread_name")", lane, on_host ? "host lane" : "device lane");
    }
  }

  std::vector<std::string> names(totals.names.size());
  std::transform(totals.names.begin(), totals.names.end(), names.begin(), json_string);
  for (std::size_t index = 0; const Trace::Slice& slice : trace.slices) {
    const Heading& heading = totals.rows[slice.row].heading;
    std::string args = text(R"("submission":{},"bytes":{},"critical":{})", slice.submission,
                            slice.bytes, slice.critical);
    if (heading.groups[0] != 0) args += text(R"(,"groups":"{}")", describe(heading.groups));
    if (slice.writes != kNone) args += R"(,"writes":)" + names[slice.writes];
    event('X', names[heading.name], lanes[index++],
          text(R"("ts":{},"dur":{},"args":{{{}}})", since(slice.start), microseconds(length(slice)),
               args));
  }
  // Each end is bound to the slice around it. Ids count for the whole file.
  for (std::uint64_t id = std::uint64_t{process} * Trace::kMostArrows;
       const Trace::Arrow& arrow : trace.arrows) {
    for (const std::uint32_t end : {arrow.from, arrow.to}) {
      const Trace::Slice& slice = trace.slices[end];
      event(end == arrow.from ? 's' : 'f', R"("after")", lanes[end],
            text(R"("cat":"order","bp":"e","id":{},"ts":{})", id,
                 since(slice.start + length(slice) / 2)));
    }
    ++id;
  }
  for (const Trace::Sample& sample : trace.memory) {
    event('C', R"("memory")", 0,
          text(R"("ts":{},"args":{{"in use":{},"cached":{}}})", since(sample.time), sample.active,
               sample.cached));
  }
  return out;
}

void write_trace_file(const std::filesystem::path& path, const std::string& events) {
  namespace fs = std::filesystem;
  // The new file takes the place of the old, which must not happen to a link or to /dev/null.
  std::error_code missing;
  const fs::path real = fs::canonical(path, missing);
  if (const fs::file_status status = fs::status(path, missing);
      fs::exists(status) && (!fs::is_regular_file(status) || real.empty())) {
    fail(Errc::io, "cannot write '{}': it is not a regular file", to_text(path));
  }
  std::string file = R"({"displayTimeUnit":"ns","traceEvents":[)";
  file.append(events, events.empty() ? 0 : 1).append("\n]}\n");
  write_file_atomically(to_text(real.empty() ? path : real), file);
}

}  // namespace profiling

std::chrono::nanoseconds ProfileRow::mean() const {
  return total / std::max<std::int64_t>(static_cast<std::int64_t>(calls), 1);
}

double ProfileRow::bytes_per_second() const {
  return static_cast<double>(bytes) * profiling::ratio(std::chrono::seconds(1), total);
}

double Profile::overlap() const { return busy.count() > 0 ? profiling::ratio(total, busy) : 1; }

std::string Profile::table() const {
  using profiling::describe;
  using profiling::ratio;
  std::string out =
      text("Profile of {}: {} submission{}\n", device, submissions, submissions == 1 ? "" : "s");
  out += text("{:>10} {:>11} {:>6} {:>11} {:>10} {:>11}  name\n", "calls", "total", "share", "mean",
              "GB/s", "critical");
  for (const ProfileRow& row : rows) {
    std::string name = as_utf8(row.name);
    std::replace_if(
        name.begin(), name.end(),
        [](char letter) { return static_cast<unsigned char>(letter) < ' '; }, ' ');
    if (row.groups[0] != 0) name += text(" [{}]", describe(row.groups));
    const double rate = row.bytes_per_second() / 1e9;
    out += text("{:>10} {:>11} {:>5.1f}% {:>11} {:>10} {:>11}  {}\n", row.calls,
                describe(row.total), 100 * ratio(row.total, total), describe(row.mean()),
                rate > 0 ? text("{:.2f}", rate) : "-", describe(row.critical), name);
  }
  return out + text("elapsed {}, busy {}, total {}, critical path {}, overlap {:.2f}x\n",
                    describe(elapsed), describe(busy), describe(total), describe(critical_path),
                    overlap());
}

}  // namespace plait
