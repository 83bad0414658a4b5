#include "core/queue/proofs.hpp"

#include <array>

#include "base/hash.hpp"
#include "os/thread_storage.hpp"
#include "shader/precondition.hpp"

namespace plait::detail {
namespace {

constexpr std::size_t kMostInputWords = 60;

// It has no destructor, so a list can still be submitted while the thread or the process ends.
struct RecentProofs {
  /// The words of the block that a kernel's precondition reads.
  struct Inputs {
    std::uint64_t kernel_id_and_one;
    std::size_t count;
    std::array<std::uint32_t, kMostInputWords> offsets;
  };
  struct Result {
    Digest key;
    bool holds;
  };

  std::array<Inputs, 32> inputs = {};
  std::array<Result, 512> results = {};
};

}  // namespace

bool is_known_inside(const hal::Kernel& kernel, const std::byte* block) {
  auto& recent = thread_own<RecentProofs>();
  RecentProofs::Inputs& inputs = recent.inputs[kernel.id() % recent.inputs.size()];
  if (inputs.kernel_id_and_one != kernel.id() + 1) {
    inputs.kernel_id_and_one = kernel.id() + 1;
    inputs.count = shader::precondition_inputs(kernel.signature(), inputs.offsets);
  }
  if (inputs.count > kMostInputWords) return shader::meets_precondition(kernel.signature(), block);
  std::array<std::uint32_t, kMostInputWords + 2> words;
  std::memcpy(words.data(), &inputs.kernel_id_and_one, sizeof inputs.kernel_id_and_one);
  for (std::size_t at = 0; at < inputs.count; ++at) {
    std::memcpy(&words[at + 2], block + inputs.offsets[at], sizeof(std::uint32_t));
  }
  const Digest key = digest_of(std::span(words).first(inputs.count + 2));
  RecentProofs::Result& result = recent.results[key.low % recent.results.size()];
  if (result.key != key) result = {key, shader::meets_precondition(kernel.signature(), block)};
  return result.holds;
}

}  // namespace plait::detail
