#include "core/list/draft.hpp"

#include <atomic>

#include "base/error.hpp"

#include "base/profiling.hpp"
#include "core/common/internal.hpp"
#include "core/common/layout.hpp"
#include "core/state/allocation.hpp"
#include "core/state/kernel_state.hpp"

namespace plait::detail {

std::shared_ptr<HostCall> seal(HostCall host_call) {
  static std::atomic<std::uint64_t> serial = 1;
  auto sealed = std::make_shared<HostCall>(std::move(host_call));
  sealed->native.id = serial++;
  sealed->native.enqueue = [own = sealed.get()](void* stream) {
    const NoWaitScope scope("a native command");
    (*own->body)(stream, own->uses);
  };
  return sealed;
}

std::string command_name(Kind kind, hal::Op op, const hal::Kernel* kernel,
                         const HostCall* host_call) {
  if (host_call != nullptr) return host_call->name;
  if (kernel != nullptr) {
    return text("{} '{}'", op == hal::Op::render ? "draw" : "dispatch", kernel->artifact().name);
  }
  if (kind == Kind::claim) return "a read or write by the host";
  hal::Command command = {};
  command.op = op;
  return std::string(label_of(command));
}

void refuse_argument(const Draft& draft, const Parameter& parameter, const std::string& why) {
  fail(Errc::invalid_argument, "{}: parameter '{}' {}", draft.name(), parameter.name, why);
}

const Parameter* Draft::parameter_of(std::size_t operand) const {
  if (variant == nullptr) return nullptr;
  const hal::Signature& signature = variant->signature();
  for (std::size_t index = 0; index < signature.parameters.size(); ++index) {
    if (signature.placements[index].offset == operands[operand].address_at) {
      return &signature.parameters[index];
    }
  }
  return nullptr;
}

std::string Draft::name() const { return command_name(kind, op, variant, host_call.get()); }

std::string Draft::name(std::size_t operand) const {
  if (host_call) return text("{}: use {}", name(), operand);
  if (hal::is_loop(op)) return name() + ": the condition";
  const std::uint16_t at = operands[operand].address_at;
  if (at == Operand::kVertices) return text("{}: vertex buffer {}", name(), operand);
  if (at == Operand::kIndices) return name() + ": `indices`";
  if (at == Operand::kCounts) return name() + ": `indirect`";
  if (variant == nullptr && op == hal::Op::render) {
    return text("{}: attachment {}", name(), operand);
  }
  if (variant != nullptr) {
    const Parameter* parameter = parameter_of(operand);
    if (parameter == nullptr) return name() + ": the indirect counts";
    return text("{}: parameter '{}'", name(), parameter->name);
  }
  return name() + (operands[operand].access == Access::read ? ": the source" : ": the target");
}

schedule::Strided Draft::exact_bytes(std::size_t operand) const {
  const Operand& own = operands[operand];
  schedule::Strided bytes = {static_cast<std::int64_t>(own.bytes.begin), own.bytes.run};
  const Parameter* parameter = parameter_of(operand);
  if (host_call) {
    bytes = strided(Internal::layout(host_call->uses[operand].buffer));
  } else if (variant == nullptr && op <= hal::Op::native) {
    const auto transfer = load<hal::Transfer>(0);
    const bool source = own.address_at == offsetof(hal::Transfer, from);
    bytes = {load<std::int64_t>(own.address_at), transfer.run};
    bytes.first -= static_cast<std::int64_t>(own.allocation->address());
    for (std::uint32_t axis = 0; axis < transfer.rank; ++axis) {
      bytes.add_axis(static_cast<std::int64_t>(transfer.extent[axis]),
                     source ? transfer.from_stride[axis] : transfer.to_stride[axis]);
    }
  } else if (parameter != nullptr && parameter->rank != 0 && !own.bytes.empty()) {
    bytes = {load<std::int64_t>(own.address_at), parameter->size};
    bytes.first -= static_cast<std::int64_t>(own.allocation->address());
    const auto word = [&](std::size_t index) {
      return load<std::int64_t>(own.address_at + sizeof(hal::BufferArgument) + 8 * index);
    };
    for (std::size_t axis = 0; axis < parameter->rank; ++axis) {
      if (word(axis) == 1) continue;
      const auto element = static_cast<std::int64_t>(parameter->size);
      bytes.add_axis(word(axis), word(parameter->rank + axis) * element);
    }
  } else if (!own.bytes.dense() && (variant == nullptr || (own.flags & Operand::kInexact) == 0)) {
    bytes.add_axis(static_cast<std::int64_t>(own.bytes.rows),
                   static_cast<std::int64_t>(own.bytes.pitch));
  }
  bytes.first += static_cast<std::int64_t>(own.allocation->origin);
  return bytes;
}

void Draft::relocate(std::size_t operand, Allocation& to, std::int64_t shift) {
  Operand& own = operands[operand];
  if (own.has_address()) {
    const auto address = load<std::uint64_t>(own.address_at);
    store(own.address_at, address - own.allocation->address() + to.address() + shift);
  }
  own.allocation = &to;
  own.bytes.begin += shift;
  if (!host_call) return;
  if (relocated_call != host_call.get()) {
    const std::shared_ptr<HostCall> copy = seal(*host_call);
    relocated_call = copy.get();
    host_call = copy;
  }
  AnyBuffer& view = relocated_call->uses[operand].buffer;
  Layout layout = Internal::layout(view);
  layout.first_byte += shift;
  view = Internal::buffer(to.share(), layout);
}

}  // namespace plait::detail
