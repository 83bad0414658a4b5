#include <fmt/ranges.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <filesystem>
#include <map>
#include <optional>
#include <set>

#include <plait/device.hpp>

#include "binding.hpp"
#include "commands.hpp"
#include "error.hpp"
#include "npy.hpp"
#include "outputs.hpp"
#include "syntax.hpp"

namespace plait::cli {
namespace {

using Values = std::map<std::string, std::string>;

/// FILE and ENTRY may both have colons of their own, so FILE is the shortest part that exists.
std::size_t entry_colon(const std::string& text) {
  std::error_code unreadable;
  if (std::filesystem::exists(text, unreadable)) return std::string::npos;
  for (std::size_t at = text.find(':'); at != std::string::npos; at = text.find(':', at + 1)) {
    if (std::filesystem::is_regular_file(text.substr(0, at), unreadable)) return at;
  }
  return text.rfind(':');
}

Kernel load_kernel(const Device& device, const RunOptions& options) {
  const std::size_t colon = entry_colon(options.kernel);
  const std::string file = options.kernel.substr(0, colon);
  const std::vector<Constant> constants = parse_constants(options.constants);
  const Library library = device.load(file);
  if (colon != std::string::npos)
    return library.kernel(options.kernel.substr(colon + 1), constants);

  const std::vector<std::string> names = library.names();
  if (names.empty()) refuse("{} has no entry point; mark one with [shader(\"compute\")]", file);
  if (names.size() > 1) {
    refuse("{} has several entry points ({}); choose one, as in {}:{}", file,
           fmt::join(names, ", "), file, names.front());
  }
  return library.kernel(names.front(), constants);
}

[[noreturn]] void refuse_with_signature(const Kernel& kernel, std::string message) {
  message += fmt::format("\nThe parameters of '{}' are:", kernel.name());
  for (const Parameter& parameter : kernel.parameters()) message += "\n  " + describe(parameter);
  refuse("{}", message);
}

Values by_parameter(const Kernel& kernel, const std::vector<std::string>& assignments) {
  const std::span<const Parameter> parameters = kernel.parameters();
  Values values;
  for (const std::string& text : assignments) {
    const Assignment assignment = parse_assignment(text);
    const auto named = [&](const Parameter& p) { return p.name == assignment.name; };
    if (std::none_of(parameters.begin(), parameters.end(), named)) {
      refuse_with_signature(kernel, fmt::format("there is no parameter '{}'", assignment.name));
    }
    if (!values.emplace(assignment.name, assignment.value).second) {
      refuse("'{}' is given twice", assignment.name);
    }
  }
  return values;
}

void check_names(const Kernel& kernel, const Values& arguments, const Values& outputs) {
  std::set<std::filesystem::path> paths;
  for (const Parameter& parameter : kernel.parameters()) {
    if (!arguments.contains(parameter.name)) {
      refuse_with_signature(kernel, fmt::format("{}=VALUE is missing", parameter.name));
    }
    const auto output = outputs.find(parameter.name);
    if (output == outputs.end()) continue;
    if (!parameter.access) refuse("--out {}: that is a value, not a buffer", parameter.name);
    check_writable(output->second);
    if (!paths.insert(destination_of(output->second)).second) {
      refuse("two outputs go to {}", output->second);
    }
  }
}

std::optional<Grid> given_grid(const RunOptions& options) {
  const bool in_groups = !options.groups.empty();
  const std::string& text = in_groups ? options.groups : options.threads;
  if (text.empty()) return std::nullopt;
  const char* option = in_groups ? "--groups" : "--threads";
  std::vector<std::int64_t> counts = about(option, parse_counts, text);
  if (counts.size() > 3) refuse("{} takes at most three counts, not {}", option, counts.size());
  counts.resize(3, 1);
  return (in_groups ? groups : threads)(counts[0], counts[1], counts[2]);
}

bool is_written(const Binding& binding) {
  return binding.parameter().access.value_or(Access::read) != Access::read;
}

Grid default_grid(const Kernel& kernel, const std::vector<Binding>& bindings) {
  const auto written = std::find_if(bindings.begin(), bindings.end(), is_written);
  if (written == bindings.end()) refuse("the kernel writes no buffer; give --threads or --groups");
  const std::size_t count = written->elements();
  for (const Binding& binding : bindings) {
    // It may be a table or a counter, but more often the files do not match.
    if (!binding.parameter().access || binding.elements() >= count) continue;
    note(fmt::format("{} has {} elements for {} threads, and indices are not checked",
                     binding.parameter().name, binding.elements(), count));
  }
  const std::vector<std::int64_t> shape = written->shape();
  const bool flat = kernel.group_size()[1] == 1 && kernel.group_size()[2] == 1;
  if (!flat && (shape.size() == 2 || shape.size() == 3)) {
    return threads(shape.back(), shape[shape.size() - 2], shape.size() == 3 ? shape[0] : 1);
  }
  if (!flat || written->parameter().rank > 1) {
    note(fmt::format("the grid is {} threads along x alone; --threads X,Y gives another", count));
  }
  return threads(count);
}

/// On the CPU, a kernel's stray access faults this process. That is the user's to mend, so say so.
void run_to_completion(Commands& list) {
  const auto report = [](int) {
    constexpr std::string_view kMessage =
        "plait: the kernel faulted; does the grid reach past the end of a buffer?\n";
    [[maybe_unused]] const auto written = write(STDERR_FILENO, kMessage.data(), kMessage.size());
    _exit(1);
  };
  const auto before = std::signal(SIGSEGV, report);
  list.submit().wait();
  std::signal(SIGSEGV, before);
}

void print(const std::string& name, const Array& array) {
  constexpr std::size_t kShownAtEachEnd = 8;
  const std::size_t size = array.dtype == DType::opaque ? 0 : array.size();
  std::string values = array.dtype == DType::opaque ? " save them with --out" : "";
  for (std::size_t i = 0; i < size; ++i) {
    if (i == kShownAtEachEnd && size > 2 * kShownAtEachEnd) {
      values += " ...";
      i = size - kShownAtEachEnd;
    }
    values += " " + format_element(array, i);
  }
  fmt::print("{} {}[{}]:{}\n", name, numpy_name(array.dtype), fmt::join(array.shape, ","), values);
}

}  // namespace

void run_kernel(const RunOptions& options) {
  const std::optional<Grid> grid = given_grid(options);
  const Device device = Device::open(options.device);
  const Kernel kernel = load_kernel(device, options);
  const Values values = by_parameter(kernel, options.arguments);
  const Values paths = by_parameter(kernel, options.outputs);
  check_names(kernel, values, paths);

  std::vector<Binding> bindings;
  std::vector<Arg> arguments;
  for (const Parameter& parameter : kernel.parameters()) {
    const std::string& value = values.at(parameter.name);
    about(parameter.name + "=" + value, [&] { bindings.emplace_back(device, parameter, value); });
    arguments.push_back(bindings.back().argument());
  }
  Commands list = device.commands();
  list.dispatch_args(kernel, grid ? *grid : default_grid(kernel, bindings), arguments);
  run_to_completion(list);

  Outputs outputs;
  for (const Binding& binding : bindings) {
    const std::string& name = binding.parameter().name;
    if (const auto path = paths.find(name); path != paths.end()) {
      const Array array = binding.download();
      const std::string header = npy_header(array);
      outputs.write(path->second, {std::as_bytes(std::span(header)), array.data});
    } else if (paths.empty() && is_written(binding)) {
      print(name, binding.download());
    }
  }
  outputs.commit();
}

}  // namespace plait::cli
