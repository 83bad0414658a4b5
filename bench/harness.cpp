#include "harness.hpp"

#include <fmt/format.h>

#include <CLI/CLI.hpp>
#include <algorithm>
#include <chrono>
#include <cstdio>
#include <ctime>
#include <filesystem>
#include <nlohmann/json.hpp>

namespace plait::bench {
namespace {

struct Registered {
  std::string backend, name;
  void (*run)(const Device&);
};

std::vector<Registered>& groups() {
  static std::vector<Registered> all;
  return all;
}

struct Output {
  bool as_json = false;
  nlohmann::ordered_json rows = nlohmann::ordered_json::array();
  std::string group, adapter;

  std::FILE* text() const { return as_json ? stderr : stdout; }
} output;

const char* measure_of(const std::string& unit) { return unit == "MiB" ? "size" : "time"; }

std::string describe(const Target& target, const std::string& unit) {
  switch (target.kind) {
    case Target::Kind::faster:
      return fmt::format("{}x faster", target.value);
    case Target::Kind::at_most:
      return fmt::format("at most {}x the {}", target.value, measure_of(unit));
    case Target::Kind::absolute:
      return fmt::format("at most {:.4g} {}", target.value, unit);
    default:
      return "";
  }
}

bool is_met(const Row& row) {
  if (row.target.kind == Target::Kind::faster) return row.baseline >= row.target.value * row.plait;
  return row.plait <=
         row.target.value * (row.target.kind == Target::Kind::at_most ? row.baseline : 1);
}

// Returns whether its results were right.
bool run_group(const Registered& group) {
  output.group = group.backend + "/" + group.name;
  Device device;
  try {
    // Most rows repeat a command to time it, and fusion would leave out the repetitions.
    device = Device::open(group.backend, {.fuse = false});
    output.adapter = device.info().adapter;
    fmt::print(output.text(), "{} on {}\n", output.group, output.adapter);
    std::fflush(output.text());  // If the group hangs, a log still says which it was.
    group.run(device);
    return true;
  } catch (const std::exception& error) {
    fmt::print(output.text(), "{} {}: {}\n", output.group, device ? "FAILED" : "skipped",
               error.what());
    return !device;
  }
}

}  // namespace

void report(const Row& row) {
  std::string line = fmt::format("  {:<52} {:>9.4g} {:<12}", row.name, row.plait, row.unit);
  nlohmann::ordered_json entry = {{"group", output.group},
                                  {"adapter", output.adapter},
                                  {"case", row.name},
                                  {"unit", row.unit},
                                  {"plait", row.plait}};
  if (!row.baseline_name.empty()) {
    line += row.target.kind == Target::Kind::at_most
                ? fmt::format(" {:.2f}x the {} of", row.plait / row.baseline, measure_of(row.unit))
                : fmt::format(" {:.2f}x as fast as", row.baseline / row.plait);
    line += fmt::format(" {} ({:.4g})", row.baseline_name, row.baseline);
    entry.update({{"baseline_name", row.baseline_name},
                  {"baseline", row.baseline},
                  {"speedup", row.baseline / row.plait}});
  }
  if (row.target.kind != Target::Kind::none) {
    line += fmt::format("; target {}: {}", describe(row.target, row.unit),
                        is_met(row) ? "met" : "MISSED");
    entry.update({{"target", describe(row.target, row.unit)}, {"met", is_met(row)}});
  }
  fmt::print(output.text(), "{}\n", line);
  std::fflush(output.text());
  output.rows.push_back(std::move(entry));
}

void require(bool holds, const std::string& what) {
  if (!holds) throw std::runtime_error("wrong result: " + what);
}

std::string shell_word(const std::string& text) {
  std::string word = "'";
  for (const char c : text) word += c == '\'' ? "'\\''" : std::string(1, c);
  return word + "'";
}

std::string program_beside(const char* name) {
  return shell_word(std::filesystem::canonical("/proc/self/exe").replace_filename(name));
}

std::string output_of(const std::string& command) {
  std::FILE* pipe = popen(command.c_str(), "r");  // NOLINT(bugprone-command-processor)
  require(pipe != nullptr, "starting " + command);
  std::string printed;
  for (int letter = 0; (letter = std::fgetc(pipe)) != EOF;) printed += static_cast<char>(letter);
  require(pclose(pipe) == 0, command);
  return printed;
}

Group::Group(const char* backend, const char* name, void (*run)(const Device&)) {
  groups().push_back({backend, name, run});
}

double microseconds(const std::function<void()>& call) {
  const auto start = std::chrono::steady_clock::now();
  call();
  return std::chrono::duration<double, std::micro>(std::chrono::steady_clock::now() - start)
      .count();
}

double processor_microseconds(const std::function<void()>& call) {
  const std::clock_t start = std::clock();
  call();
  return 1e6 * static_cast<double>(std::clock() - start) / CLOCKS_PER_SEC;
}

double median(std::vector<double> values) {
  std::sort(values.begin(), values.end());
  return values[values.size() / 2];
}

std::vector<double> medians(const std::vector<std::function<void()>>& calls, int runs,
                            int warm_ups) {
  std::vector<std::vector<double>> times(calls.size());
  for (int run = -warm_ups; run < runs; ++run) {
    for (std::size_t index = 0; index < calls.size(); ++index) {
      const double time = microseconds(calls[index]);
      if (run >= 0) times[index].push_back(time);
    }
  }
  std::vector<double> result(calls.size());
  std::transform(times.begin(), times.end(), result.begin(), median);
  return result;
}

}  // namespace plait::bench

int main(int argc, char** argv) {
  using namespace plait::bench;
  CLI::App app("Measures Plait beside hand-written baselines.");
  std::vector<std::string> wanted;
  bool list = false;
  app.add_option("groups", wanted, "Run only the groups whose names start with one of these");
  app.add_flag("--json", output.as_json, "Print the rows as JSON, and the text to standard error");
  app.add_flag("--list", list, "Print the names of the groups");
  CLI11_PARSE(app, argc, argv);

  std::sort(groups().begin(), groups().end(), [](auto& a, auto& b) {
    return std::tie(a.backend, a.name) < std::tie(b.backend, b.name);
  });
  bool right = true;
  bool any = false;
  for (const Registered& group : groups()) {
    const std::string name = group.backend + "/" + group.name;
    const auto matches = [&](const std::string& start) { return name.starts_with(start); };
    if (!wanted.empty() && std::none_of(wanted.begin(), wanted.end(), matches)) continue;
    any = true;
    list ? fmt::print("{}\n", name) : void(right &= run_group(group));
  }
  if (!any) fmt::print(stderr, "no group has such a name; see --list\n");
  if (output.as_json) fmt::print("{}\n", output.rows.dump(2));
  return right && any ? 0 : 1;
}
