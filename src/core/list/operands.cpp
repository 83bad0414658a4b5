#include "core/list/operands.hpp"

#include <plait/arg.hpp>

#include "base/error.hpp"
#include "core/state/device_state.hpp"
#include "core/state/kernel_state.hpp"

namespace plait::detail {
namespace {

[[gnu::noinline]] bool overlap(const Draft& draft, std::size_t first, std::size_t second) {
  const Operand& a = draft.operands[first];
  const Operand& b = draft.operands[second];
  if (!schedule::overlap(in_root(a), in_root(b))) return false;
  return (a.bytes.dense() && b.bytes.dense() && ((a.flags | b.flags) & Operand::kInexact) == 0) ||
         schedule::overlap(draft.exact_bytes(first), draft.exact_bytes(second));
}

// The two overlap, and one is written.
[[gnu::noinline]] void check_allowed(const Draft& draft, std::size_t first, std::size_t second) {
  const Operand& a = draft.operands[first];
  const Operand& b = draft.operands[second];
  const char* remedy = "copy through another buffer";
  if (a.allocation->is_resource) {
    const bool stored = a.access != Access::read && b.access != Access::read;
    if (draft.variant != nullptr && stored && a.bytes == b.bytes) return;
    remedy = "use another level or layer, or a copy";
  } else if (draft.kernel != nullptr && b.address_at == offsetof(hal::GridHeader, indirect)) {
    remedy = "a dispatch cannot change its own counts";
  } else if (draft.kernel != nullptr) {
    const bool unlike = ((a.flags | b.flags) & Operand::kUnlikeOutput) != 0;
    if (((a.flags | b.flags) & kAliased) != 0 ||
        (!unlike &&
         draft.exact_bytes(first).simplified() == draft.exact_bytes(second).simplified())) {
      return;
    }
    remedy = unlike ? "write to another buffer"
                    : "pass the very same view, or mark one aliased() if the kernel copes";
  }
  const std::string other = draft.name(second);
  fail(Errc::invalid_argument, "{} overlaps {} in {}; {}", draft.name(first),
       other.substr(draft.name().size() + 2), a.allocation->name(), remedy);
}

}  // namespace

void check_operand(const Recording& list, const Draft& draft, std::size_t operand) {
  const Operand& own = draft.operands[operand];
  const Allocation& allocation = *own.allocation;
  if (allocation.device.get() != &list.device()) {
    if (!draft.host_call || !draft.host_call->between_devices) {
      fail(Errc::wrong_device,
           "{} is {} of another device ({}) than the list's ({}); only copy crosses devices",
           draft.name(operand), allocation.name(), allocation.device->traits.info.id,
           list.device().traits.info.id);
    }
    allocation.device->check();
  }
  if (allocation.read_only && own.access != Access::read) {
    fail(Errc::read_only,
         "{} is written, but {} is a mapped file or a read-only import; copy it to a buffer first",
         draft.name(operand), allocation.name());
  }
  if (allocation.kind == Allocation::Kind::temporary && allocation.list != list.serial()) {
    fail(Errc::invalid_argument, "{} is a temporary, which only commands of its own list can use",
         draft.name(operand));
  }
}

void check_not_overlapping_itself(const Draft& draft, std::size_t operand, const Layout& layout) {
  const Operand& own = draft.operands[operand];
  if (layout.dense || own.access != Access::write || !schedule::overlaps_itself(strided(layout))) {
    return;
  }
  fail(Errc::invalid_argument,
       "{} is written, but overlaps itself: its shape is {}, its strides {}", draft.name(operand),
       to_string(layout.shape), to_string(layout.strides));
}

bool is_view_of(const Draft& draft, std::size_t operand, const Allocation* allocation,
                const Layout& layout) {
  const Operand& own = draft.operands[operand];
  if (own.allocation != allocation) return false;
  const schedule::Footprint around = cover(layout).footprint;
  if (own.bytes.begin < around.begin || own.bytes.end() > around.end()) return false;
  if (own.bytes.empty()) return true;
  schedule::Strided outer = strided(layout);
  outer.first += static_cast<std::int64_t>(allocation->origin);
  const schedule::Strided inner = draft.exact_bytes(operand);
  const bool only_first_row = inner.rank == 0 && (own.flags & Operand::kInexact) != 0;
  return outer == inner || (only_first_row && own.bytes == around) || contains(outer, inner);
}

void check_overlaps(Draft& draft) {
  if (draft.host_call) {
    if (draft.host_call->check_uses != nullptr) draft.host_call->check_uses(draft.host_call->uses);
    return;
  }
  bool in_place = false;
  for (std::size_t second = 1; second < draft.operands.size(); ++second) {
    const Operand& b = draft.operands[second];
    for (std::size_t first = 0; first < second; ++first) {
      const Operand& a = draft.operands[first];
      if (a.allocation->root != b.allocation->root || !schedule::conflict(a.access, b.access) ||
          !overlap(draft, first, second)) {
        continue;
      }
      check_allowed(draft, first, second);
      in_place |= !a.allocation->is_resource;
    }
  }
  if (draft.kernel == nullptr) return;
  KernelState& kernel = **draft.kernel;
  draft.variant = in_place ? &kernel.in_place() : &kernel.plain();
}

}  // namespace plait::detail
