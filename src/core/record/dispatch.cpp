#include "core/record/dispatch.hpp"

#include <algorithm>

#include "base/data_type.hpp"
#include "base/error.hpp"
#include "base/math.hpp"
#include "core/common/internal.hpp"
#include "core/common/numbers.hpp"
#include "core/list/operands.hpp"
#include "core/record/mlp.hpp"
#include "core/record/objects.hpp"
#include "core/record/ray_checks.hpp"
#include "core/state/device_state.hpp"
#include "core/state/kernel_state.hpp"

namespace plait {

Grid indirect(const Buffer<std::uint32_t>& counts, Grid at_most) {
  if (counts.size() != 3 || !counts.dense()) {
    fail(Errc::invalid_argument,
         "indirect: the counts must be 3 dense elements, not {} with strides {}",
         to_string(counts.shape()), to_string(counts.strides()));
  }
  auto& own = detail::Internal::counts(at_most);
  if (own) fail(Errc::invalid_argument, "indirect: the bound must be threads() or groups()");
  own = std::make_shared<const AnyBuffer>(counts);
  return at_most;
}

namespace detail {
namespace {

constexpr std::size_t kIndirectAt = offsetof(hal::GridHeader, indirect);

bool is_scalar(const Parameter& parameter) {
  return parameter.dtype != DType::opaque && parameter.size == size_of(parameter.dtype);
}

[[noreturn, gnu::cold]] void refuse_value(const Draft& draft, const Parameter& parameter,
                                          const ArgView& arg) {
  const std::string wanted = parameter.dtype != DType::opaque
                                 ? element_name(parameter.dtype, parameter.size)
                                 : text("a struct of {} bytes", parameter.size);
  if (arg.buffer != nullptr || (arg.flags & kObject) != 0) {
    refuse_argument(draft, parameter, text("takes {}, but got {}", wanted, describe(arg)));
  }
  if ((arg.flags & ~kTyped) != 0) {
    refuse_argument(draft, parameter,
                    "is a value, but per_thread, accumulating and aliased mark buffers");
  }
  if (arg.dtype == DType::opaque) {
    refuse_argument(
        draft, parameter,
        text("takes {} ({} bytes), but got a value of {} bytes", wanted, parameter.size, arg.size));
  }
  refuse_argument(draft, parameter,
                  text("takes {}, which the {} {} does not fit", wanted, to_string(arg.dtype),
                       number_text(arg.dtype, arg.value)));
}

// A struct or an array whose parts are known. They go to the parameter's by name.
[[gnu::noinline]] void pack_typed_value(const Draft& draft, const Parameter& parameter,
                                        const ArgView& arg, std::byte* to) {
  if (arg.flags != kTyped) refuse_value(draft, parameter, arg);
  if (arg.size != arg.type->size()) {
    refuse_argument(draft, parameter,
                    text("got {} bytes that are said to be {}", arg.size, to_string(*arg.type)));
  }
  const DataType wanted = is_scalar(parameter) ? DataType::number(parameter.dtype) : parameter.type;
  if (!wanted || wanted == *arg.type) {
    if (arg.size != parameter.size) refuse_value(draft, parameter, arg);
    std::memcpy(to, arg.value, arg.size);
    return;
  }
  const FieldMatch& match = match_fields(*arg.type, wanted);
  if (!match.cannot_copy.empty()) {
    if (arg.size != parameter.size && arg.type->fields().empty())
      refuse_value(draft, parameter, arg);
    refuse_argument(draft, parameter,
                    text("takes {}, but in the value {}", to_string(wanted), match.cannot_copy));
  }
  match.copy(static_cast<const std::byte*>(arg.value), to);
}

[[gnu::always_inline]] inline void pack_value(Draft& draft, const Parameter& parameter,
                                              std::size_t offset, const ArgView& arg) {
  std::byte* to = &draft.data[offset];
  if (arg.buffer == nullptr && arg.flags == 0) {
    if (arg.size == parameter.size &&
        (arg.dtype == parameter.dtype || arg.dtype == DType::opaque)) {
      arg.size == 4 ? std::memcpy(to, arg.value, 4) : std::memcpy(to, arg.value, arg.size);
      return;
    }
    if (arg.dtype != DType::opaque && is_scalar(parameter) &&
        convert_number(arg.dtype, arg.value, parameter.dtype, to)) {
      return;
    }
  }
  pack_typed_value(draft, parameter, arg, to);
}

// Whether the last axes of a view of scalars agree with the lanes of the parameter's element. A
// view with one axis has none to contradict them, and a row may hold several elements.
bool rows_suit(const Shape& shape, const Parameter& parameter) {
  std::size_t axis = shape.size();
  const auto next_extent = [&] {
    while (axis > 1 && shape[axis - 1] == 1) --axis;
    return axis == 0 ? 1 : static_cast<std::size_t>(shape[--axis]);
  };
  const std::size_t lanes = parameter.size / size_of(parameter.dtype);
  const std::size_t last = next_extent();
  if (axis == 0 || last % lanes == 0) return true;
  // A matrix may also come as its rows. One whose type is not known may have rows of any length.
  DataType rows = parameter.type;
  if (!rows) return lanes > 4 ? lanes % last == 0 : lanes == 4 && last == 2 && next_extent() == 2;
  for (; rows.element() && rows.element().element(); rows = rows.element()) {
    if (last * size_of(parameter.dtype) == rows.stride()) return true;
  }
  return false;
}

[[gnu::noinline]] void check_fields(const Draft& draft, const Parameter& parameter,
                                    const Allocation& allocation, const Layout& layout) {
  const std::string_view why = layout_difference(layout.type, parameter.type);
  if (why.empty()) return;
  refuse_argument(draft, parameter,
                  text("takes {}, but in {} {}; make the buffer with the parameter's type, or use "
                       "reinterpret to keep its bits",
                       to_string(parameter.type), allocation.name(), why));
}

// A view of another type, in the parameter's elements. Vectors and structs can be made of a view's
// scalars or raw bytes; for a tensor those are the view's last axis.
Layout regrouped(const Draft& draft, const Parameter& parameter, const Allocation& allocation,
                 const Layout& layout) {
  const bool raw_parameter = parameter.dtype == DType::opaque && parameter.size == 1;
  const bool raw_view = layout.dtype == DType::opaque && layout.element_bytes == 1;
  const bool same_size = layout.dtype == DType::opaque && layout.element_bytes == parameter.size;
  const bool of_its_scalars = layout.dtype == parameter.dtype && layout.dtype != DType::opaque;
  if (same_size && !is_scalar(parameter)) return layout;
  const auto wanted = [&] { return element_name(parameter.dtype, parameter.size); };
  if (is_scalar(parameter) || !(raw_parameter || raw_view || of_its_scalars)) {
    refuse_argument(
        draft, parameter,
        text(
            "takes {}, but {} holds {}; convert it, or use reinterpret(DType::{}) to keep its bits",
            wanted(), allocation.name(), element_name(layout.dtype, layout.element_bytes),
            to_string(parameter.dtype)));
  }
  Layout result = layout;
  result.element_bytes = parameter.size;
  result.count = bytes_in(layout) / parameter.size;
  bool whole = bytes_in(layout) % parameter.size == 0;
  if (const std::size_t last = parameter.rank; last != 0) {
    const auto parts = static_cast<std::int64_t>(parameter.size / layout.element_bytes);
    whole =
        layout.shape.size() == last + 1 && layout.shape[last] == parts && layout.strides[last] == 1;
    result.shape = result.strides = {};
    for (std::size_t axis = 0; whole && axis < last; ++axis) {
      whole = layout.strides[axis] % parts == 0;
      result.shape.push_back(layout.shape[axis]);
      result.strides.push_back(layout.strides[axis] / parts);
    }
  }
  if (!whole) {
    refuse_argument(draft, parameter,
                    text("takes {}, which {} does not divide into", wanted(), describe(layout)));
  }
  if (of_its_scalars && parameter.rank == 0 && layout.count != 0 &&
      !rows_suit(layout.shape, parameter)) {
    refuse_argument(draft, parameter,
                    text("takes whole elements of {}{}, which the last axis of {} contradicts; "
                         "drop any padding, "
                         "or reshape the view to one axis if that is meant",
                         wanted(), parameter.type ? text(" ({})", to_string(parameter.type)) : "",
                         describe(layout)));
  }
  return result;
}

void check_placement(const Recording& list, const Draft& draft, std::size_t operand,
                     std::uint32_t alignment) {
  check_operand(list, draft, operand);
  const Operand& own = draft.operands[operand];
  if (own.bytes.empty()) return;
  if ((draft.load<std::uint64_t>(own.address_at) & (alignment - 1)) != 0) {
    fail(Errc::invalid_argument,
         "{} must start at a multiple of {} bytes, and this view of {} does not",
         draft.name(operand), alignment, own.allocation->name());
  }
  const DeviceInfo& info = list.device().traits.info;
  if (own.bytes.end() - own.bytes.begin > info.max_binding_bytes) {
    fail(Errc::unsupported,
         "{} spans {} bytes, and device {} binds at most {}; dispatch over slices",
         draft.name(operand), own.bytes.end() - own.bytes.begin, info.id, info.max_binding_bytes);
  }
}

void pack_view(const Recording& list, Draft& draft, const Parameter& parameter,
               const hal::Placement& placement, std::size_t operand, Allocation& allocation,
               const Layout& layout, std::uint8_t flags) {
  draft.store(placement.offset,
              hal::BufferArgument{allocation.address() + layout.first_byte, layout.count});
  if (parameter.rank != 0) {
    if (layout.shape.size() != parameter.rank) {
      refuse_argument(draft, parameter,
                      text("takes a tensor of rank {}, but the view has shape {}", parameter.rank,
                           to_string(layout.shape)));
    }
    const std::size_t bytes = parameter.rank * sizeof(std::int64_t);
    std::byte* to = &draft.data[placement.offset + sizeof(hal::BufferArgument)];
    std::memcpy(to, layout.shape.begin(), bytes);
    std::memcpy(to + bytes, layout.strides.begin(), bytes);
  } else if (!layout.dense && !parameter.any_view) {
    refuse_argument(
        draft, parameter,
        text("takes a dense view, not {} with strides {}; declare it as a Tensor, or copy the view",
             to_string(layout.shape), to_string(layout.strides)));
  }
  Access access = *parameter.access;
  if ((flags & kAccumulating) != 0) {
    if (access == Access::read)
      refuse_argument(draft, parameter, "is read-only, so it cannot accumulate");
    access = Access::accumulate;
  }
  const Operand made = make_operand(allocation, layout, access, placement.offset, flags);
  if (operand == draft.operands.size()) {
    draft.operands.push_back(made);
  } else {
    draft.operands[operand] = made;
  }
  check_placement(list, draft, operand, placement.alignment);
  if (!layout.dense) check_not_overlapping_itself(draft, operand, layout);
}

[[gnu::noinline]] void pack_buffer(const Recording& list, Draft& draft, const Parameter& parameter,
                                   const hal::Placement& placement, std::size_t operand,
                                   const ArgView& arg) {
  if (parameter.object != ObjectKind::none) {
    return pack_object(list, draft, parameter, placement, operand, arg);
  }
  if (parameter.inputs != 0 || (arg.flags & kLayer) != 0) {
    const std::string mismatch = layer_mismatch(parameter, arg);
    if (!mismatch.empty()) refuse_argument(draft, parameter, mismatch);
  }
  if (arg.buffer == nullptr) {
    refuse_argument(draft, parameter, "takes a buffer, but got " + describe(arg));
  }
  if (!*arg.buffer) refuse_argument(draft, parameter, "got an empty handle");
  Allocation& allocation = Internal::allocation(*arg.buffer);
  const Layout& given = Internal::layout(*arg.buffer);
  if (given.type) check_fields(draft, parameter, allocation, given);
  if (!parameter.any_view &&
      (given.dtype != parameter.dtype || given.element_bytes != parameter.size)) {
    pack_view(list, draft, parameter, placement, operand, allocation,
              regrouped(draft, parameter, allocation, given), arg.flags);
  } else {
    pack_view(list, draft, parameter, placement, operand, allocation, given, arg.flags);
  }
}

// The usual argument, which needs none of the above: a dense, unmarked view of the declared type,
// in an ordinary buffer of the list's device or a temporary of the list.
// Returns false for any other.
bool pack_usual_buffer(const Recording& list, Draft& draft, const Parameter& parameter,
                       const hal::Placement& placement, const ArgView& arg) {
  if (arg.buffer == nullptr || !*arg.buffer || arg.flags != 0 || parameter.rank != 0 ||
      parameter.object != ObjectKind::none) {
    return false;
  }
  Allocation& allocation = Internal::allocation(*arg.buffer);
  const Layout& layout = Internal::layout(*arg.buffer);
  const std::size_t bytes = bytes_in(layout);
  const auto first = static_cast<std::uint64_t>(layout.first_byte);
  const DeviceState& device = list.device();
  const bool ordinary =
      allocation.kind == Allocation::Kind::cached
          ? allocation.device.get() == &device
          : allocation.kind == Allocation::Kind::temporary && allocation.list == list.serial();
  if (!ordinary || !layout.dense || layout.dtype != parameter.dtype ||
      layout.element_bytes != parameter.size || (first & (placement.alignment - 1)) != 0 ||
      bytes > device.traits.info.max_binding_bytes) {
    return false;
  }
  if (layout.type != parameter.type) [[unlikely]] {
    check_fields(draft, parameter, allocation, layout);
  }
  draft.operands.push_back({&allocation,
                            {first, bytes},
                            *parameter.access,
                            static_cast<std::uint16_t>(placement.offset),
                            0});
  draft.store(placement.offset, hal::BufferArgument{allocation.address() + first, layout.count});
  return true;
}

[[gnu::always_inline]] inline void pack_arguments(const Recording& list, Draft& draft,
                                                  const hal::Signature& signature,
                                                  std::span<const ArgView> args) {
  for (std::size_t index = 0; index < args.size(); ++index) {
    const Parameter& parameter = signature.parameters[index];
    const hal::Placement& placement = signature.placements[index];
    if (!parameter.access) {
      pack_value(draft, parameter, placement.offset, args[index]);
    } else if (!pack_usual_buffer(list, draft, parameter, placement, args[index])) {
      pack_buffer(list, draft, parameter, placement, draft.operands.size(), args[index]);
    }
  }
}

[[noreturn, gnu::cold]] void refuse_extent(const Draft& draft, std::size_t axis,
                                           std::uint64_t threads) {
  fail(
      Errc::invalid_argument,
      "{}: {}{} threads along {}, in whole groups, do not fit a 32-bit index; use another axis too",
      draft.name(), threads == kSaturated ? "more than " : "", threads, "xyz"[axis]);
}

[[gnu::noinline]] void pack_indirect(const Recording& list, Draft& draft, const AnyBuffer& counts) {
  const hal::Artifact& artifact = draft.variant->artifact();
  if (!artifact.generated && !artifact.callable) {
    fail(Errc::unsupported, "{}: an indirect grid needs a Slang or a C++ kernel", draft.name());
  }
  Allocation& allocation = Internal::allocation(counts);
  const Layout& layout = Internal::layout(counts);
  draft.store(kIndirectAt, allocation.address() + layout.first_byte);
  draft.operands.push_back(make_operand(allocation, layout, Access::read, kIndirectAt));
  check_placement(list, draft, draft.operands.size() - 1, sizeof(std::uint32_t));
}

[[gnu::always_inline]] inline void pack_grid(const Recording& list, Draft& draft,
                                             const Grid& grid) {
  const hal::Artifact& artifact = draft.variant->artifact();
  const hal::Signature& signature = artifact.signature;
  const auto& extent = Internal::extent(grid);
  hal::GridHeader header = {};
  draft.groups = {};
  draft.op = extent[0] != 0 && extent[1] != 0 && extent[2] != 0 ? hal::Op::dispatch : hal::Op::none;
  for (std::size_t axis = 0; axis < 3 && draft.op == hal::Op::dispatch; ++axis) {
    const std::uint32_t size = signature.group_size[axis];
    header.threads[axis] = draft.groups[axis] = 1;
    if (size == 1 && extent[axis] == 1) continue;
    const std::uint64_t threads =
        Internal::in_groups(grid) ? saturating_multiply(extent[axis], size) : extent[axis];
    if (threads > UINT32_MAX) refuse_extent(draft, axis, threads);
    header.threads[axis] = static_cast<std::uint32_t>(threads);
    draft.groups[axis] = threads <= size ? 1 : (header.threads[axis] - 1) / size + 1;
    const std::uint64_t rounded = std::uint64_t{draft.groups[axis]} * size;
    if (rounded > std::uint64_t{UINT32_MAX} + 1) refuse_extent(draft, axis, threads);
    if (signature.whole_groups && rounded != threads) {
      fail(Errc::invalid_argument,
           "{} needs whole groups, and {} threads along {} are no multiple of {}; use groups() and "
           "check the bounds in the kernel",
           draft.name(), threads, "xyz"[axis], size);
    }
    const std::uint32_t most = list.device().traits.max_foreign_groups[axis];
    if (!artifact.generated && draft.groups[axis] > most) {
      fail(Errc::unsupported,
           "{}: {} groups along {} are past the device's {}; only Slang kernels can be split",
           draft.name(), draft.groups[axis], "xyz"[axis], most);
    }
  }
  const auto& threads = header.threads;
  if (saturating_multiply(std::uint64_t{threads[0]} * threads[1], threads[2]) > INT64_MAX / 1024) {
    fail(Errc::invalid_argument, "{}: {} x {} x {} threads are past the limit of 2^53 in all",
         draft.name(), threads[0], threads[1], threads[2]);
  }
  draft.store(0, header);
  if (const auto& counts = Internal::counts(grid)) pack_indirect(list, draft, *counts);
}

[[gnu::noinline]] void check_lengths(const Draft& draft) {
  const std::vector<std::uint64_t>& least = draft.variant->least_bytes;
  for (std::size_t operand = 0; operand < least.size(); ++operand) {
    const std::uint64_t bytes = draft.operands[operand].bytes.run;
    if (bytes == 0 || bytes >= least[operand]) continue;
    fail(Errc::invalid_argument, "{} has {} bytes, but the kernel's code declares {}",
         draft.name(operand), bytes, least[operand]);
  }
}

// A Program can rebind an input of a built-in kernel onto its output. The views' strides are no
// longer known then, so this notes now which inputs have other strides than the output. An input
// that is the output already is left unmarked: the operation has checked that case itself.
[[gnu::noinline]] void mark_unlike_inputs(Draft& draft, std::span<const ArgView> args) {
  const auto layout_of = [&](std::size_t operand) -> const Layout* {
    const Parameter* parameter = draft.parameter_of(operand);
    if (parameter == nullptr || !parameter->any_view) return nullptr;
    return &Internal::layout(
        *args[parameter - draft.variant->signature().parameters.data()].buffer);
  };
  for (std::size_t in = 0; in < draft.operands.size(); ++in) {
    Operand& input = draft.operands[in];
    if (input.access != Access::read || input.bytes.empty()) continue;
    const Layout* read = layout_of(in);
    bool unlike = false, in_place = false;
    for (std::size_t out = 0; out < draft.operands.size() && read != nullptr; ++out) {
      const Operand& output = draft.operands[out];
      const Layout* written = output.access == Access::write ? layout_of(out) : nullptr;
      if (written == nullptr) continue;
      unlike |= !step_alike(*read, *written);
      in_place |= input.allocation == output.allocation && input.bytes == output.bytes;
    }
    if (unlike && !in_place) input.flags |= Operand::kUnlikeOutput;
  }
}

void check_together(Draft& draft) {
  if (draft.variant->signature().stage == Stage::ray_generation) check_trace(draft);
  if (!draft.variant->least_bytes.empty()) check_lengths(draft);
  for (std::size_t operand = 0; operand < draft.operands.size(); ++operand) {
    const Operand& own = draft.operands[operand];
    if ((own.flags & kPerThread) == 0) continue;
    if (draft.op == hal::Op::render) {
      fail(Errc::invalid_argument, "{} is marked per_thread, but a draw has no threads",
           draft.name(operand));
    }
    const auto extent = draft.load<hal::GridHeader>(0).threads;
    const std::uint64_t threads = std::uint64_t{extent[0]} * extent[1] * extent[2];
    const std::uint64_t count = draft.load<hal::BufferArgument>(own.address_at).count;
    if (count != threads) {
      fail(Errc::invalid_argument, "{} is marked per_thread, but has {} elements for {} threads",
           draft.name(operand), count, threads);
    }
  }
  check_overlaps(draft);
}

}  // namespace

void check_call(const Recording& list, const KernelState& kernel, std::size_t arguments) {
  const hal::Artifact& artifact = kernel.plain().artifact();
  if (&kernel.device() != &list.device()) {
    fail(Errc::wrong_device,
         "dispatch '{}': the kernel is of another device ({}) than the list's ({})", artifact.name,
         kernel.device().traits.info.id, list.device().traits.info.id);
  }
  const std::vector<Parameter>& parameters = artifact.signature.parameters;
  if (arguments == parameters.size()) return;
  std::string names;
  for (const Parameter& each : parameters) names += (names.empty() ? "" : ", ") + each.name;
  fail(Errc::invalid_argument, "dispatch '{}' takes {} arguments ({}), but got {}", artifact.name,
       parameters.size(), names, arguments);
}

void draft_dispatch(const Recording& list, Draft& draft, const std::shared_ptr<KernelState>& kernel,
                    const Grid& grid, std::span<const ArgView> args) {
  const hal::Signature& signature = kernel->plain().signature();
  draft.begin(Kind::batch, hal::Op::dispatch, signature.block_bytes);
  draft.kernel = &kernel;
  draft.variant = &kernel->plain();
  if (&kernel->device() != &list.device() || args.size() != signature.parameters.size()) {
    check_call(list, *kernel, args.size());
  }
  pack_arguments(list, draft, signature, args);
  pack_grid(list, draft, grid);
  check_together(draft);
  if (kernel->is_built_in()) mark_unlike_inputs(draft, args);
}

void draft_arguments(const Recording& list, Draft& draft, std::span<const ArgView> args) {
  const std::size_t before = draft.operands.size();
  pack_arguments(list, draft, draft.variant->signature(), args);
  if (draft.operands.size() != before) check_together(draft);
}

void redraft_argument(const Recording& list, Draft& draft, std::size_t parameter,
                      const ArgView& arg) {
  const hal::Signature& signature = draft.variant->signature();
  const Parameter& declared = signature.parameters[parameter];
  const hal::Placement& placement = signature.placements[parameter];
  if (!declared.access) return pack_value(draft, declared, placement.offset, arg);
  std::size_t operand = 0;
  while (draft.operands[operand].address_at != placement.offset) ++operand;
  pack_buffer(list, draft, declared, placement, operand, arg);
  check_together(draft);
}

void redraft_grid(const Recording& list, Draft& draft, const Grid& grid) {
  if (draft.load<std::uint64_t>(kIndirectAt) != 0) draft.operands.shrink(draft.operands.size() - 1);
  pack_grid(list, draft, grid);
  check_together(draft);
}

void recheck_dispatch(const Recording& list, Draft& draft) {
  for (std::size_t operand = 0; operand < draft.operands.size(); ++operand) {
    if (!draft.operands[operand].has_address()) continue;
    std::uint32_t alignment = sizeof(std::uint32_t);
    for (const hal::Placement& placement : draft.variant->signature().placements) {
      if (placement.offset == draft.operands[operand].address_at) alignment = placement.alignment;
    }
    check_placement(list, draft, operand, alignment);
  }
  check_overlaps(draft);
}

}  // namespace detail
}  // namespace plait
