#include "compiler/cpu/toolchain.hpp"

#include <algorithm>
#include <array>

#include "base/error.hpp"
#include "base/processor.hpp"
#include "compiler/cpu/instruction_sets.hpp"
#include "compiler/strings.hpp"
#include "compiler/workers.hpp"
#include "os/environment.hpp"
#include "os/files.hpp"
#include "os/process.hpp"
#include "os/system.hpp"

namespace plait::compiler::host {
namespace {

constexpr std::uint32_t kUsualSeconds = 600;

// g++ and clang++ both take all of these.
constexpr std::array kOptions = {
    "-std=c++17", "-w", "-Wno-narrowing", "-pipe", "-fno-exceptions", "-fno-rtti",
    // As on a GPU, integers wrap and memory has no type.
    "-fwrapv", "-fno-strict-aliasing",
    // These change no value, and let branches and square roots vectorise.
    "-fno-math-errno", "-fno-trapping-math", "--param=vect-max-version-for-alias-checks=48"};

using Options = std::vector<std::string>;

std::string find_compiler() {
  if (const std::string chosen = environment_variable("PLAIT_CXX"); !chosen.empty()) {
    std::string program = find_program(chosen);
    if (program.empty())
      fail(Errc::compile_failed, "PLAIT_CXX is '{}', which is no program", chosen);
    return program;
  }
  Options sought;
  for (const std::string& name : usual_compilers()) {
    if (name.empty()) continue;
    if (std::string program = find_program(name); !program.empty()) return program;
    if (name.find('/') == std::string::npos) sought.push_back(name);
  }
  const std::string last = sought.back();
  sought.pop_back();
  std::string others;
  for (const std::string& name : sought) others += (others.empty() ? "" : ", ") + name;
  fail(
      Errc::compile_failed,
      "the CPU needs a C++ compiler, and none of {} and {} is on the PATH; install one "
      "(for the Python package, `pip install \"plait[cpu]\"` does), name one in PLAIT_CXX, or load "
      "a bundle made by `plait compile`",
      others, last);
}

// Zig carries Clang and LLD. They are called directly, since `zig c++` would first build run-time
// libraries of its own, and keep every kernel in a cache of its own.
bool is_zig(std::string_view program) {
  return program.ends_with("/zig") || program.ends_with("/zig.exe");
}

Options options_for([[maybe_unused]] const std::string& arch) {
#if defined(PLAIT_X86_64)
  const auto set = std::ranges::find(kX86InstructionSets, arch) - kX86InstructionSets.begin();
  return {text("-march={}", arch == "native" ? "native" : kX86Levels.at(set))};
#elif defined(__aarch64__)
  return {arch == "native" ? "-mcpu=native" : arm_baseline_option(), "-mno-outline-atomics"};
#else
  return {};
#endif
}

}  // namespace

Toolchain::Toolchain(const std::string& arch) : program_(find_compiler()), arch_(arch) {
  std::string known = "native";
  bool found = arch == known;
  for (const std::string& set : instruction_sets()) {
    found |= arch == set;
    known += ", " + set;
  }
  if (!found) fail(Errc::unsupported, "the instruction set '{}' is not one of {}", arch, known);
}

std::string Toolchain::identity() const {
  return text("{} {} {}", program_, file_stamp(program_),
              arch_ == "native" ? processor_identity() : "");
}

std::vector<std::byte> Toolchain::build(std::string_view source, Settings settings) const {
  const std::uint32_t seconds = time_limit(kUsualSeconds);
  const auto deadline = std::chrono::steady_clock::now() + std::chrono::seconds(seconds);
  Workspace folder;
  write_file_atomically(folder / "kernel.cpp", source);
  Options command = options_for(arch_);
  const bool zig = is_zig(program_);
  if (zig) command.insert(command.begin(), "clang");
  command.insert(command.begin(), program_);
  command.insert(command.end(), kOptions.begin(), kOptions.end());
  for (std::string& option : object_options(program_)) command.push_back(std::move(option));
  command.emplace_back(settings.contract ? "-ffp-contract=fast" : "-ffp-contract=off");
  if (!settings.vectorise) {
    command.insert(command.end(), {"-O2", "-fno-tree-vectorize", "-fno-tree-slp-vectorize"});
  } else {
    command.emplace_back("-O3");
    // In g++ 13, the redundancy pass that follows the vectoriser fails an assertion on some masked
    // stores (in vn_reference_maybe_forwprop_address). clang++ gives no version.
    if (!zig && folder.run({program_, "-dumpfullversion"}, deadline).output.starts_with("13.")) {
      command.emplace_back("-fdisable-tree-fre5");
    }
  }
  const auto run = [&](const Options& words) {
    const ProcessResult result = folder.run(words, deadline);
    if (result.failure.empty()) return;
    if (std::chrono::steady_clock::now() >= deadline) fail_out_of_time(program_, seconds);
    fail(Errc::compile_failed, "{} {}:\n{}", program_, result.failure,
         result.output.substr(0, 4000));
  };
  if (zig) {
    command.insert(command.end(), {"-c", folder / "kernel.cpp", "-o", folder / "kernel.o"});
    run(command);
    command = zig_link_arguments(folder / "kernel.o", folder / "kernel.so");
    command.insert(command.begin(), program_);
    run(command);
  } else {
    command.insert(command.end(), {folder / "kernel.cpp", "-o", folder / "kernel.so"});
    for (std::string& option : object_link_options(program_)) command.push_back(std::move(option));
    run(command);
  }
  const std::string object = try_read_file(folder / "kernel.so").value_or("");
  if (object.empty()) fail(Errc::compile_failed, "{} wrote no code", program_);
  return to_bytes(object);
}

}  // namespace plait::compiler::host
