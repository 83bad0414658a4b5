#include "core/record/operation_calls.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "core/common/internal.hpp"
#include "core/list/operands.hpp"
#include "core/record/objects.hpp"

namespace plait::detail {
namespace {

// The arguments that an operand may be a view of. A written operand belongs to an output. A read
// one belongs to an input, or to an output if it lies in no input.
std::vector<OperationArgument*> owners_of(const Draft& draft, std::size_t operand,
                                          std::span<OperationArgument> arguments) {
  std::vector<OperationArgument*> inputs, outputs;
  for (OperationArgument& argument : arguments) {
    if (!is_view_of(draft, operand, argument.allocation, argument.layout)) continue;
    (argument.parameter->access == Access::read ? inputs : outputs).push_back(&argument);
  }
  return draft.operands[operand].access == Access::read && !inputs.empty() ? inputs : outputs;
}

// Narrows down the owners of an operand that lies in several inputs. An operation that is a single
// kernel passes each input whole, and may give its parameter the same name.
void narrow(const Draft& draft, std::size_t operand, std::vector<OperationArgument*>& owners) {
  const OperationArgument& any = *owners.front();
  if (any.last != any.first + 1 || draft.variant == nullptr) return;
  const auto keep = [&](const auto& is_it) {
    if (std::ranges::none_of(owners, is_it)) return;
    std::erase_if(owners, [&](const OperationArgument* owner) { return !is_it(owner); });
  };
  keep([&](const OperationArgument* owner) {
    return cover(owner->layout).footprint == draft.operands[operand].bytes;
  });
  const Layout& first = owners.front()->layout;
  const bool one_view = std::ranges::all_of(owners, [&](const OperationArgument* owner) {
    return owner->layout.first_byte == first.first_byte && lie_alike(owner->layout, first);
  });
  if (!one_view || !any.operation->keeps_names) return;
  keep([&](const OperationArgument* owner) {
    return owner->parameter->name == draft.parameter_of(operand)->name;
  });
}

void locate(const Recording& list, Draft& draft, std::span<OperationArgument> arguments) {
  for (std::size_t command = arguments[0].first; command < arguments[0].last; ++command) {
    list.load(command, draft);
    for (std::size_t operand = 0; operand < draft.operands.size(); ++operand) {
      const schedule::Footprint& bytes = draft.operands[operand].bytes;
      std::vector<OperationArgument*> owners = owners_of(draft, operand, arguments);
      if (owners.size() > 1 && bytes.empty()) owners = {owners.front()};
      if (owners.size() > 1) narrow(draft, operand, owners);
      for (OperationArgument* owner : owners) {
        owner->ambiguous |= owners.size() > 1;
        owner->places.push_back(
            {command, operand, static_cast<std::int64_t>(bytes.begin) - owner->layout.first_byte});
      }
    }
  }
}

}  // namespace

void OperationArgument::check_replacement(const ArgView& arg) const {
  const auto refuse = [&](const std::string& why) {
    fail(Errc::invalid_argument, "set: parameter '{}' of the operation '{}' {}", parameter->name,
         operation->name, why);
  };
  if (arg.buffer == nullptr) refuse("takes a buffer, but got " + describe(arg));
  if (!*arg.buffer) refuse("got an empty handle");
  if (const Layout& given = Internal::layout(*arg.buffer); !lie_alike(layout, given)) {
    refuse(
        text("was planned for {}, but got {}; record it again", describe(layout), describe(given)));
  }
  if (ambiguous) refuse("was recorded overlapping another input; record it again");
}

bool OperationArgument::move(const Recording& list, Draft& draft, std::size_t command,
                             const AnyBuffer& to) const {
  bool moved = false;
  for (const OperandPlace& place : places) {
    if (place.command != command) continue;
    const auto begin = static_cast<std::int64_t>(draft.operands[place.operand].bytes.begin);
    draft.relocate(place.operand, Internal::allocation(to),
                   Internal::layout(to).first_byte + place.offset - begin);
    // An empty operand may be a placeholder for an absent argument. Checking it would make an error
    // name the wrong parameter.
    if (!draft.operands[place.operand].bytes.empty() || layout.count == 0) {
      check_operand(list, draft, place.operand);
    }
    moved = true;
  }
  return moved;
}

void OperationCalls::note(const Operation& operation, std::span<const ArgView> args,
                          std::size_t first, std::size_t last) {
  for (std::size_t index = 0; index < args.size(); ++index) {
    const AnyBuffer* view = args[index].buffer;
    if (view == nullptr || !*view) continue;
    arguments_.push_back({&operation, &operation.parameters[index], first, last,
                          &Internal::allocation(*view), Internal::layout(*view)});
  }
}

OperationCalls OperationCalls::located_in(const Recording& list) const {
  OperationCalls located = *this;
  Draft draft;
  for (std::span rest(located.arguments_); !rest.empty();) {
    const std::size_t count = of(rest[0].first).size();
    locate(list, draft, rest.first(count));
    rest = rest.subspan(count);
  }
  return located;
}

const OperationArgument& OperationCalls::argument(std::size_t command,
                                                  std::string_view name) const {
  std::string names;
  for (const OperationArgument& argument : of(command)) {
    if (argument.parameter->name == name) return argument;
    names += (names.empty() ? "" : ", ") + argument.parameter->name;
  }
  fail(Errc::invalid_argument,
       "set: only the views of the operation '{}' can be set ({}), and '{}' is none of them",
       of(command)[0].operation->name, names, name);
}

std::span<const OperationArgument> OperationCalls::of(std::size_t command) const {
  const auto found = std::ranges::equal_range(arguments_, command, {}, &OperationArgument::first);
  return {found.begin(), found.end()};
}

}  // namespace plait::detail
