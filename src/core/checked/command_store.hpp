#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include <plait/hal/batch.hpp>

namespace plait::detail {

inline std::uint64_t address(const hal::Binding& binding) {
  return binding.memory->address + binding.offset;
}

inline hal::Binding as(hal::Binding binding, Access access) {
  binding.access = access;
  return binding;
}

/// The commands of a batch that the core makes out of another. Those that add one return its index.
class CommandStore {
 public:
  /// It sets the command's offsets and counts.
  std::uint32_t add(hal::Command command, std::span<const std::byte> data,
                    std::span<const hal::Binding> bindings);
  std::uint32_t add_from(const hal::Batch& batch, std::uint32_t command);
  std::uint32_t add_copy(const hal::Binding& from, const hal::Binding& to);
  std::uint32_t add_fill(const hal::Binding& to, std::uint8_t pattern);

  const hal::Command& operator[](std::uint32_t index) const { return commands_[index]; }
  /// It lasts until the store changes.
  hal::Batch batch(const hal::Graph* graph) const { return {graph, commands_, bindings_, data_}; }
  std::size_t memory_bytes() const { return data_.capacity(); }
  void clear();

 private:
  std::vector<hal::Command> commands_;
  std::vector<hal::Binding> bindings_;
  std::vector<std::byte> data_;
};

}  // namespace plait::detail
