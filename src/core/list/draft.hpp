// One command while it is being checked. Nothing is recorded until all of it is right.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include <plait/buffer.hpp>
#include <plait/hal/batch.hpp>

#include "base/pod_vector.hpp"
#include "core/state/operand.hpp"
#include "schedule/footprint.hpp"

namespace plait::detail {

class EventState;
class KernelState;

/// The kinds of commands and of submitted work, by who carries them out.
enum class Kind : std::uint8_t {
  batch,   ///< The back end.
  step,    ///< One of Plait's threads.
  claim,   ///< The thread that submitted it, which reads or writes the memory itself.
  gate,    ///< Nobody. It ends when an event has reached a value, or a Deferred is committed.
  signal,  ///< The queue.
  marker,  ///< Nobody. It ends once the work that it follows has.
};

/// What a host step, a native command, a wait or a signal needs that is not plain data.
struct HostCall {
  std::vector<Use> uses;
  std::shared_ptr<const std::function<void(void* stream, std::span<const Use>)>> body;
  hal::NativeCall native;
  std::shared_ptr<EventState> event;
  std::uint64_t value = 0;
  const char* name = "";
  bool between_devices = false;  ///< The step is Plait's own copy from one to another.
  /// Optional: throws for uses that a Program must not be given in place of the recorded ones.
  void (*check_uses)(std::span<const Use> uses) = nullptr;
};

/// Moves the call to the heap, where it stays unchanged. Its `native` then runs its body with its
/// uses, and has a new id.
std::shared_ptr<HostCall> seal(HostCall host_call);

struct Draft {
  Kind kind = Kind::batch;
  hal::Op op = hal::Op::none;
  bool inserted = false;  ///< See hal::Command.
  std::array<std::uint32_t, 3> groups = {};
  const std::shared_ptr<KernelState>* kernel = nullptr;
  /// The plain or in-place code of `kernel`, or the pipeline of a draw.
  const hal::Kernel* variant = nullptr;
  std::shared_ptr<const HostCall> host_call;
  HostCall* relocated_call = nullptr;  ///< The same, once `relocate` has made it a private copy.
  PodVector<Operand> operands;
  PodVector<std::byte> data;

  /// Empties it, and gives it `data_bytes` of zeroes, rounded up to 16.
  void begin(Kind new_kind, hal::Op new_op, std::size_t data_bytes) {
    kind = new_kind;
    op = new_op;
    inserted = false;
    groups = {};
    kernel = nullptr;
    variant = nullptr;
    if (host_call) host_call = nullptr;
    relocated_call = nullptr;
    operands.clear();
    data.clear();
    const std::size_t bytes = (data_bytes + 15) & ~std::size_t{15};
    if (bytes != 0) std::memset(data.grow(bytes), 0, bytes);
  }

  template <class T>
  T load(std::size_t offset) const {
    T value;
    std::memcpy(&value, &data[offset], sizeof value);
    return value;
  }
  template <class T>
  void store(std::size_t offset, const T& value) {
    std::memcpy(&data[offset], &value, sizeof value);
  }

  /// Of `variant`. Null if there is none, as for the counts of an indirect grid.
  const Parameter* parameter_of(std::size_t operand) const;
  /// "dispatch 'saxpy'", "copy" and so on.
  std::string name() const;
  /// "dispatch 'saxpy': parameter 'y'".
  std::string name(std::size_t operand) const;
  /// The operand's exact bytes, within the root of its allocation. A built-in operation keeps its
  /// strides to itself, so of one that is kInexact this is only the footprint's first row.
  schedule::Strided exact_bytes(std::size_t operand) const;
  /// Makes the operand refer to `to`, `shift` bytes further on.
  void relocate(std::size_t operand, Allocation& to, std::int64_t shift);
};

std::string command_name(Kind kind, hal::Op op, const hal::Kernel* kernel,
                         const HostCall* host_call);
/// Throws invalid_argument: "dispatch 'saxpy': parameter 'y' " and then `why`.
[[noreturn, gnu::cold]] void refuse_argument(const Draft& draft, const Parameter& parameter,
                                             const std::string& why);

}  // namespace plait::detail
