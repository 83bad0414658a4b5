#include <CLI/CLI.hpp>

#include <cstdio>
#include <exception>
#include <new>
#include <string>

#include <plait/api.hpp>

#include "cli/os/calls.hpp"
#include "commands.hpp"

namespace plait::cli {
namespace {

constexpr int kFailed = 1, kBadUsage = 2;

/// An option that takes one value, and may be given again.
void add_repeated(CLI::App& command, const std::string& name, std::vector<std::string>& values,
                  const std::string& form, const std::string& help) {
  command.add_option(name, values, help)->type_name(form)->allow_extra_args(false);
}

void add_source_options(CLI::App& command, SourceOptions& options) {
  add_repeated(command, "-I,--include-dir", options.include_dirs, "FOLDER",
               "Search it for `import` and `#include`");
  add_repeated(command, "--define", options.defines, "NAME[=TEXT]",
               "Define a macro (default: as 1)");
  command.add_flag("--fast-math", options.fast_math,
                   "Let floats be reassociated, and be taken never to be NaN or infinite");
  command
      .add_option("--bounds", options.bounds,
                  "What an index outside does: report (default), ignore or unchecked")
      ->type_name("MODE");
}

void add_devices(CLI::App& app, bool& json) {
  CLI::App& command = *app.add_subcommand("devices", "List the devices, and the absent back ends");
  command.add_flag("--json", json, "Print JSON");
  command.callback([&] { list_devices(json); });
}

void add_run(CLI::App& app, RunOptions& options) {
  CLI::App& command =
      *app.add_subcommand("run", "Run a kernel on numbers, .npy files and PNG pictures");
  command
      .add_option("kernel", options.kernel,
                  "A .slang, .spv or .wgsl file or a bundle, and its entry point")
      ->type_name("FILE[:ENTRY]")
      ->required();
  command
      .add_option("arguments", options.arguments,
                  "One for each parameter: a number, a .npy or PNG file, or zeros:COUNT")
      ->type_name("NAME=VALUE");
  command.add_option("--device", options.device, "As `plait devices` lists it (default: the best)")
      ->type_name("ID");
  CLI::Option* threads =
      command
          .add_option(
              "--threads", options.threads,
              "The grid (default: one thread an element of the first written texture or buffer)")
          ->type_name("X[,Y[,Z]]");
  command.add_option("--groups", options.groups, "The grid, in groups")
      ->type_name("X[,Y[,Z]]")
      ->excludes(threads);
  add_repeated(command, "-D,--constant", options.constants, "NAME=VALUE",
               "Set an `extern static const`; for a macro, see --define");
  add_source_options(command, options.compile);
  add_repeated(
      command, "-o,--out", options.outputs, "NAME=FILE",
      "Save a buffer as .npy, or a texture as .png or .npy (default: print the written ones)");
  command.add_flag("--unchecked", options.unchecked,
                   "Turn checked mode off: no poison and no guard zones");
  command.add_flag("--profile", options.profile, "Print the kernel's time on the device");
  command.add_flag("--parameters", options.parameters,
                   "Print the kernel's parameters and their fields, and run nothing");
  command.footer("Example: plait run saxpy.slang x=x.npy y=y.npy a=2 --out y=result.npy");
  command.callback([&] { run_kernel(options); });
}

void add_compile(CLI::App& app, CompileCommandOptions& options) {
  CLI::App& command = *app.add_subcommand("compile", "Compile kernels ahead of time to a bundle");
  command.add_option("source", options.source, "The kernels")->type_name("FILE.slang")->required();
  command.add_option("-o,--out", options.output, "The bundle (default: the source's name, .plait)")
      ->type_name("FILE.plait");
  add_repeated(command, "-t,--target", options.targets, "NAME[,NAME...]",
               "cpu, ptx, spirv, wgsl, or one such as x86-64-v3 or sm_90 (default: all four)");
  add_repeated(command, "-k,--kernel", options.kernels, "ENTRY[:NAME=VALUE,...]",
               "An entry point with its type arguments and constants (default: every entry point)");
  add_source_options(command, options.compile);
  command.add_option("--depfile", options.depfile, "Write a Make rule that lists the sources")
      ->type_name("FILE");
  command.add_flag("-l,--list", options.list, "Print each entry point, its stage and its targets");
  command.footer("Example: plait compile sum.slang -o sum.plait -k 'sum<float>:TILE=64'");
  command.callback([&] { compile_kernels(options); });
}

int run(int argc, char** argv) {
  CLI::App app("Runs Slang kernels on the CPU, CUDA, ROCm, Vulkan or WebGPU.", "plait");
  app.set_version_flag("--version", "plait " + std::string(version()));
  app.require_subcommand(0, 1);
  bool json = false;
  RunOptions run_options;
  CompileCommandOptions compile_options;
  add_devices(app, json);
  add_run(app, run_options);
  add_compile(app, compile_options);
  try {
    app.parse(argc, argv);
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? 0 : kBadUsage;
  }
  if (app.get_subcommands().empty()) {
    std::fputs(app.help().c_str(), stderr);
    return kBadUsage;
  }
  if (std::fflush(stdout) == 0) return 0;
  std::perror("plait: standard output");
  return kFailed;
}

}  // namespace
}  // namespace plait::cli

int main(int argc, char** argv) {
  plait::cli::os::print_utf8();
  try {
    return plait::cli::run(argc, argv);
  } catch (const std::bad_alloc&) {
    std::fputs("plait: out of host memory\n", stderr);
  } catch (const std::exception& error) {
    std::fprintf(stderr, "plait: %s\n", error.what());
  }
  return plait::cli::kFailed;
}
