// The commands, apart from the parsing of their options. Each throws on failure.
#pragma once

#include <string>
#include <vector>

namespace plait::cli {

void list_devices(bool json);

/// How a Slang source is compiled, as the command line gives it.
struct SourceOptions {
  std::vector<std::string> include_dirs;
  std::vector<std::string> defines;  ///< Each is NAME or NAME=TEXT.
  bool fast_math = false;
  std::string bounds = "report";
};

struct RunOptions {
  std::string kernel;  ///< FILE[:ENTRY]
  std::string device = "auto";
  std::string threads, groups;
  std::vector<std::string> arguments, constants, outputs;  ///< Each is NAME=VALUE.
  SourceOptions compile;
  bool unchecked = false, profile = false, parameters = false;
};
void run_kernel(const RunOptions& options);

struct CompileCommandOptions {
  std::string source, output, depfile;
  std::vector<std::string> targets, kernels;
  SourceOptions compile;
  bool list = false;
};
void compile_kernels(const CompileCommandOptions& options);

}  // namespace plait::cli
