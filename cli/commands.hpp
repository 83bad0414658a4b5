// The commands, apart from the parsing of their options. Each throws on failure.
#pragma once

#include <string>
#include <vector>

namespace plait::cli {

void list_devices(bool json);

struct RunOptions {
  std::string kernel;  ///< FILE[:ENTRY]
  std::string device = "auto";
  std::string threads, groups;
  std::vector<std::string> arguments, constants, outputs;  ///< Each is NAME=VALUE.
  bool unchecked = false, profile = false;
};
void run_kernel(const RunOptions& options);

struct CompileOptions {
  std::string source, output, depfile;
  std::vector<std::string> targets, kernels;
  bool list = false;
};
void compile_kernels(const CompileOptions& options);

}  // namespace plait::cli
