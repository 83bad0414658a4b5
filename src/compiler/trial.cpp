#include "compiler/trial.hpp"

#include <cstdlib>

#include "compiler/cache.hpp"
#include "compiler/workers.hpp"
#include "os/files.hpp"
#include "os/location.hpp"

namespace plait::compiler {
namespace {

// Rust's message is the two lines after "panicked at".
std::string last_words(std::string_view log) {
  constexpr std::size_t kMostBytes = 500;
  log.remove_prefix(std::min(log.find_first_not_of(" \n"), log.size()));
  if (const std::size_t panic = log.find("panicked at"); panic != std::string_view::npos) {
    log = log.substr(panic, log.find('\n', log.find('\n', panic) + 1) - panic);
  }
  log = log.substr(0, std::min(log.find_last_not_of(" \n") + 1, kMostBytes));
  return log.empty() ? "" : text(". It said: {:?}", log);
}

}  // namespace

std::string try_kernel(const DeviceInfo& device, const KernelDesc& desc) {
  const char* setting = std::getenv(kTrialVariable);
  if (setting != nullptr && std::string_view(setting) == "0") return {};
  const std::string kernel = encode(desc);
  const std::string program = file_stamp(support_file("plait-trial"));
  const Digest key =
      digest_of(kernel, cache_key(encode(Task::trial, program, device.backend, device.adapter)));
  if (read_cache(key)) return {};
  std::optional<TemporaryFolder> folder;
  try {
    ask_worker(
        {.task = Task::trial, .files = {{folder.emplace() / "log", kernel}}, .name = device.id});
  } catch (const Error& error) {
    if (error.code() == Errc::invalid_argument) throw;
    if (error.code() != Errc::compile_failed) return error.what();
    fail(Errc::compile_failed, "kernel '{}' cannot be loaded on {}: {}{}", desc.entry,
         device.adapter, error.what(), last_words(try_read_file(*folder / "log").value_or("")));
  }
  write_cache(key, "");
  return {};
}

}  // namespace plait::compiler
