// Every row is measured beside its baseline in the same run, and its results are checked.
#pragma once

#include <cstddef>
#include <functional>
#include <string>
#include <vector>

#include <plait/plait.hpp>

namespace plait::bench {

struct Target {
  enum class Kind { none, faster, at_most, absolute };
  Kind kind = Kind::none;
  double value = 0;
};
/// baseline / plait is at least this.
inline Target faster(double times) { return {Target::Kind::faster, times}; }
/// plait / baseline is at most this.
inline Target at_most(double times) { return {Target::Kind::at_most, times}; }
/// Plait's figure is at most this.
inline Target below(double figure) { return {Target::Kind::absolute, figure}; }

struct Row {
  std::string name;
  std::string unit;  ///< Of a time: "us/dispatch", "ms".
  double plait = 0;
  std::string baseline_name = {};  ///< Empty if it has none.
  double baseline = 0;
  Target target = {};
};

/// Prints the row, and keeps it for --json.
void report(const Row& row);
/// Throws if a result is wrong.
void require(bool holds, const std::string& what);

/// One shell word.
std::string shell_word(const std::string& text);
/// The shell word for a program in the folder of this one.
std::string program_beside(const char* name);
/// What a shell command prints. Throws unless it succeeds.
std::string output_of(const std::string& command);

/// Registers a group of rows. It is skipped if its back end is absent, and is given a new device.
struct Group {
  Group(const char* backend, const char* name, void (*run)(const Device& device));
};

double microseconds(const std::function<void()>& call);
/// The processor time of all threads of the process.
double processor_microseconds(const std::function<void()>& call);
double median(std::vector<double> values);
/// The median time of each call in microseconds, after `warm_ups` runs. The calls take turns, so
/// that a change in the machine's speed reaches them all.
std::vector<double> medians(const std::vector<std::function<void()>>& calls, int runs = 31,
                            int warm_ups = 10);

}  // namespace plait::bench
