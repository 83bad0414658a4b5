#include <fmt/ranges.h>

#include <algorithm>
#include <filesystem>

#include <plait/bundle.hpp>

#include "commands.hpp"
#include "error.hpp"
#include "outputs.hpp"
#include "syntax.hpp"

namespace plait::cli {
namespace {

/// ENTRY[:NAME=VALUE,...], where ENTRY may have colons of its own.
Specialisation parse_specialisation(const std::string& text) {
  const std::size_t sign = text.find('=');
  if (sign == std::string::npos) return {text};
  const std::size_t colon = text.rfind(':', sign);
  if (colon == std::string::npos) refuse("--kernel '{}' should be ENTRY[:NAME=VALUE,...]", text);
  return {text.substr(0, colon), parse_constants(split(text.substr(colon + 1)))};
}

std::string escape_for_make(const std::filesystem::path& path) {
  std::string text;
  for (const char c : std::filesystem::absolute(path).generic_string()) {
    if (c == ' ' || c == '#') text += '\\';
    if (c == '$') text += '$';
    text += c;
  }
  return text;
}

void list(const BundledEntryPoint& entry) {
  std::string name = entry.specialisation.name;
  char separator = ':';
  for (const Constant& constant : entry.specialisation.constants) {
    const auto number = [](auto value) { return fmt::to_string(value); };
    name +=
        std::exchange(separator, ',') + constant.name + "=" + std::visit(number, constant.value);
  }
  fmt::print("{:<24} {:<14} {}\n", name, to_string(entry.stage), fmt::join(entry.targets, ","));
}

}  // namespace

void compile_kernels(const CompileCommandOptions& options) {
  std::filesystem::path output = options.output;
  if (output.empty()) output = std::filesystem::path(options.source).replace_extension(".plait");
  check_writable(output);
  const auto is_depfile = [&](const std::filesystem::path& path) {
    return !options.depfile.empty() && destination_of(options.depfile) == destination_of(path);
  };
  if (!options.depfile.empty()) check_writable(options.depfile);
  if (is_depfile(output)) refuse("the bundle and --depfile both go to {}", output.string());

  BundleOptions wanted = {.compile = parse_source_options(options.compile)};
  for (const std::string& list : options.targets) {
    for (std::string& target : split(list)) wanted.targets.push_back(std::move(target));
  }
  for (const std::string& text : options.kernels) {
    wanted.kernels.push_back(parse_specialisation(text));
  }
  const Bundle bundle = compile_bundle(options.source, wanted);
  for (const std::string& omission : bundle.omissions) note(omission);

  std::string rule = escape_for_make(output) + ":";
  for (const std::filesystem::path& source : bundle.sources) {
    if (destination_of(source) == destination_of(output)) {
      refuse("the bundle would replace its source {}", source.string());
    }
    if (is_depfile(source)) refuse("--depfile would replace the source {}", source.string());
    rule += " " + escape_for_make(source);
  }
  rule += "\n";
  Outputs outputs;
  outputs.write(output, {bundle.bytes});
  if (!options.depfile.empty()) outputs.write(options.depfile, {std::as_bytes(std::span(rule))});
  outputs.commit();
  if (options.list) std::for_each(bundle.entry_points.begin(), bundle.entry_points.end(), list);
}

}  // namespace plait::cli
