#include <fmt/ranges.h>

#include <algorithm>
#include <cstdlib>
#include <filesystem>
#include <map>
#include <optional>
#include <set>

#include <plait/device.hpp>
#include <plait/error.hpp>
#include <plait/profile.hpp>

#include "binding.hpp"
#include "cli/os/calls.hpp"
#include "commands.hpp"
#include "error.hpp"
#include "foreign.hpp"
#include "npy.hpp"
#include "outputs.hpp"
#include "syntax.hpp"
#include "textures.hpp"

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
  const std::size_t last = text.rfind(':');
  return last < std::filesystem::path(text).root_name().native().size() ? std::string::npos : last;
}

// Empty unless the kernel is foreign.
std::string foreign_backend(const RunOptions& options) {
  return backend_for_foreign(options.kernel.substr(0, entry_colon(options.kernel)));
}

Kernel load_kernel(const Device& device, const RunOptions& options) {
  const std::size_t colon = entry_colon(options.kernel);
  const std::string file = options.kernel.substr(0, colon);
  if (!backend_for_foreign(file).empty()) {
    const bool named = colon != std::string::npos;
    return load_foreign(device, file, named ? options.kernel.substr(colon + 1) : "main", options);
  }
  const std::vector<Constant> constants = parse_constants(options.constants);
  const Library library = device.load(file, parse_source_options(options.compile));
  if (colon != std::string::npos)
    return library.kernel(options.kernel.substr(colon + 1), constants);

  const std::vector<std::string> names = library.names();
  if (names.empty())
    refuse("{} has no entry point for compute; mark one with [shader(\"compute\")]", file);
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
  const std::span<const Parameter> parameters = kernel.parameters();
  const bool has_size = std::any_of(parameters.begin(), parameters.end(), [&](const Parameter& p) {
    return p.object == ObjectKind::texture && arguments.contains(p.name);
  });
  std::set<std::filesystem::path> paths;
  for (const Parameter& parameter : parameters) {
    if (parameter.object == ObjectKind::structure) {
      refuse("'{}' is an acceleration structure, which only a program can build", parameter.name);
    }
    const bool has_default =
        parameter.object == ObjectKind::sampler || (is_storage(parameter) && has_size);
    if (!arguments.contains(parameter.name) && !has_default) {
      refuse_with_signature(kernel,
                            fmt::format("{}={} is missing", parameter.name,
                                        is_storage(parameter) ? "zeros:WIDTHxHEIGHT" : "VALUE"));
    }
    const auto output = outputs.find(parameter.name);
    if (output == outputs.end()) continue;
    if (!parameter.access) refuse("--out {}: that is a value, not a buffer", parameter.name);
    std::string path = output->second;
    if (parameter.object != ObjectKind::none) {
      about("--out " + parameter.name, saves_as_npy, parameter, path);
      path = texture_path(path);
    }
    check_writable(path);
    if (!paths.insert(destination_of(path)).second) refuse("two outputs go to {}", path);
  }
}

struct Arguments {
  std::vector<Binding> bindings;  ///< The buffers and values.
  std::vector<TextureBinding> textures;
  std::map<std::string, Arg> by_name;
};

Arguments bind_all(const Device& device, const Kernel& kernel, const Values& values) {
  Arguments bound;
  for (const Parameter& parameter : kernel.parameters()) {
    const auto given = values.find(parameter.name);
    if (given == values.end() && is_storage(parameter)) continue;
    const std::string value = given != values.end() ? given->second : "linear";
    const Arg argument = about(parameter.name + "=" + value, [&]() -> Arg {
      if (parameter.object == ObjectKind::sampler) return parse_sampler(device, parameter, value);
      if (parameter.object == ObjectKind::texture) {
        return bound.textures.emplace_back(device, parameter, value).texture();
      }
      return bound.bindings.emplace_back(device, parameter, value).argument();
    });
    bound.by_name.emplace(parameter.name, argument);
  }
  for (const Parameter& parameter : kernel.parameters()) {
    if (bound.by_name.contains(parameter.name)) continue;
    const Texture like = bound.textures.front().texture();
    bound.by_name.emplace(parameter.name,
                          bound.textures.emplace_back(device, parameter, like).texture());
  }
  return bound;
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

using Extent = std::array<std::uint64_t, 3>;

Extent default_extent(const Kernel& kernel, const Arguments& arguments) {
  for (const Parameter& parameter : kernel.parameters()) {
    for (const TextureBinding& one : arguments.textures) {
      if (!is_storage(parameter) || one.parameter().name != parameter.name) continue;
      return {one.texture().width(), one.texture().height(), one.slices()};
    }
  }
  const std::vector<Binding>& bindings = arguments.bindings;
  const auto written = std::find_if(bindings.begin(), bindings.end(), is_written);
  if (written == bindings.end()) refuse("the kernel writes no buffer; give --threads or --groups");
  const std::size_t count = written->elements();
  for (const Binding& binding : bindings) {
    // It may be a table or a counter, but more often the files do not match.
    if (!binding.parameter().access || binding.elements() >= count) continue;
    note(fmt::format("{} has {} elements for {} threads", binding.parameter().name,
                     binding.elements(), count));
  }
  const std::vector<std::int64_t> shape = written->shape();
  const bool flat = kernel.group_size()[1] == 1 && kernel.group_size()[2] == 1;
  if (!flat && (shape.size() == 2 || shape.size() == 3)) {
    Extent extent = {1, 1, 1};
    std::copy(shape.rbegin(), shape.rend(), extent.begin());
    return extent;
  }
  if (!flat || written->parameter().rank > 1) {
    note(fmt::format("the grid is {} threads along x alone; --threads X,Y gives another", count));
  }
  return {count, 1, 1};
}

// A foreign kernel runs only whole groups, and most test the edge themselves.
Grid default_grid(const Kernel& kernel, const Arguments& arguments, bool is_foreign) {
  Extent extent = default_extent(kernel, arguments);
  const Extent wanted = extent;
  for (std::size_t axis = 0; is_foreign && axis < extent.size(); ++axis) {
    const std::uint64_t size = kernel.group_size()[axis];
    extent[axis] = (extent[axis] + size - 1) / size * size;
  }
  if (extent != wanted) {
    note(fmt::format("whole groups make the grid {} threads, not {}; the kernel must test the edge",
                     fmt::join(extent, ","), fmt::join(wanted, ",")));
  }
  return threads(extent[0], extent[1], extent[2]);
}

/// On the CPU, a kernel's stray access faults this process. That is the user's to mend, so say so.
void run_to_completion(Commands& list) {
  os::say_on_fault("plait: the kernel faulted; does the grid reach past the end of a buffer?\n");
  list.submit().wait();
  os::say_on_fault(nullptr);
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

void save(const Array& array, const std::string& path, Outputs& outputs) {
  const std::string header = npy_header(array);
  outputs.write(path, {std::as_bytes(std::span(header)), array.data});
}

void report(const Arguments& arguments, const Values& paths) {
  Outputs outputs;
  for (const Binding& binding : arguments.bindings) {
    const std::string& name = binding.parameter().name;
    if (const auto path = paths.find(name); path != paths.end()) {
      save(binding.download(), path->second, outputs);
    } else if (paths.empty() && is_written(binding)) {
      print(name, binding.download());
    }
  }
  const std::vector<TextureBinding>& textures = arguments.textures;
  const bool deep = std::any_of(textures.begin(), textures.end(),
                                [](const TextureBinding& one) { return one.has_16_bits(); });
  for (const TextureBinding& one : textures) {
    const std::string& name = one.parameter().name;
    const auto path = paths.find(name);
    if (path == paths.end()) {
      if (paths.empty() && is_storage(one.parameter())) print(name, one.download());
    } else if (saves_as_npy(one.parameter(), path->second)) {
      save(one.download(), path->second, outputs);
    } else {
      const auto file = about("--out " + name, [&] { return one.to_png(path->second, deep); });
      outputs.write(texture_path(path->second), {file});
    }
  }
  outputs.commit();
}

// A device that the user named is never replaced.
bool may_choose_device(const RunOptions& options) {
  const char* const preset = std::getenv("PLAIT_DEVICE");
  return options.device == "auto" && (preset == nullptr || *preset == '\0');
}

// The best device for compute may have no textures.
std::optional<std::string> device_with_textures(const RunOptions& options, const Error& error) {
  if (!may_choose_device(options) || error.code() != Errc::unsupported ||
      std::string_view(error.what()).find("the feature raster") == std::string_view::npos) {
    return std::nullopt;
  }
  for (const DeviceInfo& info : devices()) {
    if (info.backend == "vulkan" || info.backend == "webgpu") return info.id;
  }
  return std::nullopt;
}

void run_as_given(const RunOptions& options) {
  const std::optional<Grid> grid = given_grid(options);
  const std::string foreign = foreign_backend(options);
  const Device device =
      Device::open(!foreign.empty() && may_choose_device(options) ? foreign : options.device,
                   {.checked = !options.unchecked, .profile = options.profile});
  const Kernel kernel = load_kernel(device, options);
  if (options.parameters) {
    for (const Parameter& parameter : kernel.parameters()) fmt::print("{}\n", describe(parameter));
    return;
  }
  const Values values = by_parameter(kernel, options.arguments);
  const Values paths = by_parameter(kernel, options.outputs);
  check_names(kernel, values, paths);

  const Arguments bound = bind_all(device, kernel, values);
  std::vector<Arg> arguments;
  for (const Parameter& parameter : kernel.parameters()) {
    arguments.push_back(bound.by_name.at(parameter.name));
  }
  Commands list = device.commands();
  list.dispatch_args(kernel, grid ? *grid : default_grid(kernel, bound, !foreign.empty()),
                     arguments);
  if (options.profile) {
    device.synchronize();
    reset_profile(device);
  }
  run_to_completion(list);
  if (options.profile) fmt::print(stderr, "{}", profile(device).table());
  report(bound, paths);
}

}  // namespace

void run_kernel(const RunOptions& options) {
  try {
    run_as_given(options);
  } catch (const Error& error) {
    const std::optional<std::string> device = device_with_textures(options, error);
    if (!device) throw;
    RunOptions again = options;
    again.device = *device;
    run_as_given(again);
  }
}

}  // namespace plait::cli
