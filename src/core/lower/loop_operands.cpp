// Program::set and rebind change what a body uses, so this is worked out last.
#include <algorithm>
#include <tuple>

#include "core/list/loops.hpp"
#include "core/lower/passes.hpp"

namespace plait::detail {
namespace {

// The loops within it have their operands already.
std::vector<Operand> operands_of_body(const Recording& list, std::size_t loop, std::size_t end) {
  std::vector<Operand> operands;
  for (std::size_t command = loop + 1; command < end; command = next_outside(list, command)) {
    if (list.command(command).op == hal::Op::none) continue;
    for (std::size_t index = 0; index < list.command(command).binding_count; ++index) {
      const Operand own = list.operand(command, index);
      // Without kOverwrites, since the body may never run.
      operands.push_back({own.allocation, own.bytes, own.access, Operand::kNoAddress, 0});
    }
  }
  // By slot and not by address, so that lists of one shape keep one shape.
  const auto key = [&](const Operand& own) {
    const auto& [begin, run, pitch, rows] = own.bytes;
    return std::tuple(list.find_slot(*own.allocation), own.access, begin, run, pitch, rows);
  };
  std::ranges::sort(operands, {}, key);
  operands.erase(std::ranges::unique(operands, {}, key).begin(), operands.end());
  return operands;
}

}  // namespace

std::shared_ptr<Recording> add_loop_operands(const Recording& list) {
  auto whole = RecordingPool::take(list.device());
  whole->copy_from(list);
  std::vector<std::size_t> open;
  for (std::size_t command = 0; command < list.size(); ++command) {
    const hal::Op op = list.command(command).op;
    if (hal::is_loop(op)) open.push_back(command);
    if (op != hal::Op::end) continue;
    whole->add_operands(open.back(), operands_of_body(*whole, open.back(), command));
    open.pop_back();
  }
  return whole;
}

}  // namespace plait::detail
