#include "backends/cuda_like/settled.hpp"

#include <algorithm>

namespace plait::cuda_like {
namespace {

// Less than this tends to be in the cache, and prefetching it would only delay a short kernel.
constexpr std::uint64_t kFewestSettledBytes = 64 << 10;
// Every group would ask for the same few lines of a smaller buffer, and the cache serves one line's
// requests one after another.
constexpr std::uint64_t kFewestBytesOfGroup = 16, kPrefetchingGroups = 2048;

}  // namespace

std::uint32_t SettledReads::of(std::uint32_t node) {
  const std::uint32_t index = batch_.graph->nodes[node].command;
  if (index == hal::Graph::kJoin || batch_.commands[index].op != hal::Op::dispatch) return 0;
  const auto bindings = batch_.bindings(batch_.commands[index]);
  std::uint64_t bytes = 0;
  for (const hal::Binding& binding : bindings) {
    bytes += binding.access == Access::read ? binding.bytes : 0;
  }
  const auto [x, y, z] = batch_.commands[index].groups;
  const std::uint64_t groups =
      std::min(std::min(std::uint64_t{x} * y, kPrefetchingGroups) * z, kPrefetchingGroups);
  std::uint32_t settled = 0;
  for (std::size_t at = 0; at < bindings.size() && bytes >= kFewestSettledBytes; ++at) {
    if (bindings[at].access != Access::read || bindings[at].bytes == 0) continue;
    if (at >= kMaxArguments || bindings[at].bytes < kFewestBytesOfGroup * groups ||
        is_written(bindings[at])) {
      bytes -= bindings[at].bytes;
    } else {
      settled |= 1U << at;
    }
  }
  return bytes >= kFewestSettledBytes ? settled : 0;
}

bool SettledReads::is_written(const hal::Binding& binding) {
  const auto span_of = [](const hal::Binding& own) {
    const std::uint64_t first = own.memory->address + own.offset;
    return Span{first, first + own.bytes};
  };
  if (!written_) {
    auto& spans = written_.emplace();
    for (std::uint32_t node = range_.first; node < range_.last; ++node) {
      if (batch_.graph->nodes[node].command == hal::Graph::kJoin) continue;
      for (const std::uint32_t index : batch_.layers_of(batch_.graph->nodes[node].command)) {
        for (const hal::Binding& other : batch_.bindings(batch_.commands[index])) {
          if (other.access != Access::read && other.bytes != 0) spans.push_back(span_of(other));
        }
      }
    }
    std::ranges::sort(spans, {}, &Span::first);
    for (std::size_t at = 1; at < spans.size(); ++at) {
      spans[at].end = std::max(spans[at].end, spans[at - 1].end);
    }
  }
  const Span own = span_of(binding);
  const auto later = std::ranges::lower_bound(*written_, own.end, {}, &Span::first);
  return later != written_->begin() && std::prev(later)->end > own.first;
}

}  // namespace plait::cuda_like
