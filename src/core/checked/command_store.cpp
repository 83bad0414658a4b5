#include "core/checked/command_store.hpp"

#include <array>

#include "base/math.hpp"

namespace plait::detail {

std::uint32_t CommandStore::add(hal::Command command, std::span<const std::byte> data,
                                std::span<const hal::Binding> bindings) {
  command.data_offset = data_.size();
  command.data_bytes = static_cast<std::uint32_t>(round_up(data.size(), 16));
  command.first_binding = static_cast<std::uint32_t>(bindings_.size());
  command.binding_count = static_cast<std::uint32_t>(bindings.size());
  data_.insert(data_.end(), data.begin(), data.end());
  data_.resize(command.data_offset + command.data_bytes);
  bindings_.insert(bindings_.end(), bindings.begin(), bindings.end());
  commands_.push_back(command);
  return static_cast<std::uint32_t>(commands_.size() - 1);
}

std::uint32_t CommandStore::add_from(const hal::Batch& batch, std::uint32_t command) {
  const hal::Command& own = batch.commands[command];
  return add(own, batch.all_data.subspan(own.data_offset, own.data_bytes), batch.bindings(own));
}

std::uint32_t CommandStore::add_copy(const hal::Binding& from, const hal::Binding& to) {
  const hal::Transfer transfer = {.from = address(from), .to = address(to), .run = to.bytes};
  return add({.op = hal::Op::copy}, std::as_bytes(std::span(&transfer, 1)),
             std::array{as(from, Access::read), as(to, Access::write)});
}

std::uint32_t CommandStore::add_fill(const hal::Binding& to, std::uint8_t pattern) {
  struct {
    hal::Transfer transfer;
    std::array<std::uint8_t, 8> pattern;
  } const data = {{.to = address(to), .run = to.bytes, .pattern_bytes = 1}, {pattern}};
  return add({.op = hal::Op::fill}, std::as_bytes(std::span(&data, 1)),
             std::array{as(to, Access::write)});
}

void CommandStore::clear() {
  commands_.clear();
  bindings_.clear();
  data_.clear();
}

}  // namespace plait::detail
