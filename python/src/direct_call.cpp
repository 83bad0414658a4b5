#include "direct_call.hpp"

#include <algorithm>
#include <utility>

namespace plait::python {
namespace {

constexpr std::size_t kWordCounts = DirectArguments::kMostWords + 1;

template <std::size_t... Buffer, std::size_t... Word>
constexpr DirectCall::Function instance(std::index_sequence<Buffer...> /*buffers*/,
                                        std::index_sequence<Word...> /*words*/) {
  return [](Commands& commands, const Kernel& kernel, const Grid& grid,
            const DirectArguments& arguments) {
    return commands.dispatch(kernel, grid, *arguments.buffers[Buffer]..., arguments.words[Word]...);
  };
}

template <std::size_t... Index>
constexpr auto instances(std::index_sequence<Index...> /*indices*/) {
  return std::array{instance(std::make_index_sequence<Index / kWordCounts + 1>(),
                             std::make_index_sequence<Index % kWordCounts>())...};
}

// The buffers of an operation's kernel have no size, and its numbers must keep their type.
bool is_sized_buffer(const Parameter& parameter) { return parameter.access && parameter.size != 0; }

bool is_word(const Parameter& parameter) {
  const DType type = parameter.dtype;
  return !parameter.access && parameter.size == sizeof(DirectArguments::Word) &&
         (type == DType::f32 || type == DType::i32 || type == DType::u32);
}

}  // namespace

DirectCall DirectCall::of(std::span<const Parameter> parameters) {
  const auto buffers = static_cast<std::size_t>(
      std::ranges::find_if_not(parameters, is_sized_buffer) - parameters.begin());
  const auto words = parameters.subspan(buffers);
  if (buffers == 0 || buffers > DirectArguments::kMostBuffers || words.size() >= kWordCounts ||
      !std::ranges::all_of(words, is_word)) {
    return {};
  }
  static constexpr auto kInstances =
      instances(std::make_index_sequence<DirectArguments::kMostBuffers * kWordCounts>());
  return {kInstances[(buffers - 1) * kWordCounts + words.size()], buffers};
}

}  // namespace plait::python
