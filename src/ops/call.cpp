#include "ops/call.hpp"

#include <cstring>
#include <filesystem>

#include <plait/ops/library.hpp>

#include "base/error.hpp"
#include "base/math.hpp"
#include "core/common/internal.hpp"
#include "core/common/layout.hpp"
#include "core/device/library.hpp"
#include "core/record/commands_state.hpp"
#include "core/state/kernel_state.hpp"
#include "core/state/shared_bytes.hpp"
#include "ops/fusible.hpp"
#include "os/location.hpp"
#include "os/page.hpp"
#include "os/paths.hpp"
#include "os/thread_storage.hpp"

namespace plait::ops {
namespace {

using detail::Internal;

// The choices that `explain` is collecting on this thread. The last is still open.
thread_local std::vector<Choice>* choices = nullptr;

detail::CommandsState& state_of(const Commands& list) { return *Internal::state(list, "list"); }

// A pointer to the device that does not own it. The device's attachments hold this, and an owning
// pointer would keep the device alive for ever. Whoever uses an attachment holds the device anyway.
std::shared_ptr<detail::DeviceState> unowned(const Commands& list) {
  return {std::shared_ptr<void>(), state_of(list).device.get()};
}

// A build that has not compiled the kernels ahead of time has only their source.
Library load(const Device& device, KernelFile file, DType number, const std::string& stem) {
  if constexpr (kInBrowser) {
    const std::string_view bundle = file.bundle != nullptr ? file.bundle(number) : "";
    if (bundle.empty()) fail(Errc::unsupported, "a browser has no kernels for '{}'", stem);
    return detail::load_library(Internal::state(device, "device"), std::as_bytes(std::span(bundle)),
                                detail::Trust::own);
  }
  for (const char* suffix : {".plait", ".slang"}) {
    const std::filesystem::path path = to_path(support_file("ops/" + stem + suffix));
    if (std::error_code ignored; std::filesystem::exists(path, ignored)) {
      const bool source = path.extension() == ".slang";
      return detail::load_library(Internal::state(device, "device"), path, detail::Trust::own,
                                  {.bounds = source ? Bounds::unchecked : Bounds::report});
    }
  }
  fail(Errc::io, "its kernels are not installed: '{}' is missing",
       support_file("ops/" + stem + ".plait"));
}

// A call has checked that its own views do not overlap. A Program may be bound to others later, so
// a kernel that cannot work in place refuses that itself.
template <class Make>
const Kernel& kept_kernel(const Call& call, std::string_view key, InPlace in_place,
                          const Make& make) {
  return call.attachments().get<Kernel>(key, [&] {
    std::shared_ptr<Kernel> kernel = make();
    if (in_place == InPlace::yes) return kernel;
    Internal::state(*kernel, "kernel")
        ->refuse_in_place([name = std::string(key)]() -> std::shared_ptr<const hal::Artifact> {
          fail(Errc::invalid_argument,
               "the output of the built-in kernel '{}' overlaps an input; write to another buffer",
               name);
        });
    return kernel;
  });
}

}  // namespace

std::byte* first_element(const CpuCall& call, std::size_t parameter) {
  hal::BufferArgument buffer;
  std::memcpy(&buffer, call.arguments + call.signature->placements[parameter].offset,
              sizeof buffer);
  return pointer_at<std::byte>(buffer.address);
}

Call::Call(Commands& list, const char* name) : list_(list), name_(name), first_(list.size()) {
  state_of(list).device->check();
}

void Call::undo() const {
  if (const auto& recording = state_of(list_).recording) recording->truncate(first_);
  try {
    throw;
  } catch (const Error& error) {
    // The error names the operation that the user called, and not one that it is built on.
    std::string_view cause = error.what();
    if (cause.starts_with("ops::")) cause.remove_prefix(cause.find(' ') + 1);
    fail(error.code(), "ops::{}: {}", name_, cause);
  }
}

const hal::Traits& Call::traits() const { return state_of(list_).device->traits; }

detail::AttachedObjects& Call::attachments() const { return state_of(list_).device->attached; }

void Call::check(const AnyBuffer& view, const char* name, Access access) const {
  if (!view) fail(Errc::invalid_argument, "'{}' is an empty handle", name);
  const detail::Allocation& allocation = Internal::allocation(view);
  const detail::Layout& layout = Internal::layout(view);
  const detail::CommandsState& list = state_of(list_);
  if (allocation.device != list.device) {
    fail(Errc::wrong_device, "'{}' is {} of another device ({}) than the list's ({})", name,
         allocation.name(), allocation.device->traits.info.id, traits().info.id);
  }
  if (allocation.kind == detail::Allocation::Kind::temporary &&
      (!list.recording || allocation.list != list.recording->serial())) {
    fail(Errc::invalid_argument, "'{}' is a temporary of another list", name);
  }
  if (layout.count != 0 &&
      layout.first_byte % static_cast<std::int64_t>(size_of(layout.dtype)) != 0) {
    fail(Errc::invalid_argument, "'{}' does not start at a multiple of its elements' {} bytes",
         name, size_of(layout.dtype));
  }
  if (access == Access::read) return;
  if (allocation.read_only) {
    fail(Errc::read_only, "'{}' is written, but {} is a mapped file or a read-only import", name,
         allocation.name());
  }
  if (!layout.dense && layout.count != 0 && schedule::overlaps_itself(detail::strided(layout))) {
    fail(Errc::invalid_argument,
         "'{}' is written, but overlaps itself: its shape is {}, its strides {}", name,
         to_string(layout.shape), to_string(layout.strides));
  }
}

bool Call::overlap(const AnyBuffer& a, const AnyBuffer& b) { return detail::share_bytes(a, b); }

void Call::check_apart(const AnyBuffer& input, const char* name, const AnyBuffer& out,
                       bool in_place) {
  if (Internal::allocation(input).root != Internal::allocation(out).root) return;
  if (in_place && input.shape() == out.shape() &&
      detail::bytes_in_root(input) == detail::bytes_in_root(out))
    return;
  if (!overlap(input, out)) return;
  fail(Errc::invalid_argument, "the output overlaps '{}' in {}; {}", name,
       Internal::allocation(out).name(),
       in_place ? "pass the very same view, or another buffer" : "write to another buffer");
}

void Call::check_length(std::int64_t length) const {
  // Such code has only 32-bit indices, and a group may step a little past the end.
  constexpr std::int64_t kLongest = (std::int64_t{1} << 31) - (1 << 16);
  if (length <= kLongest || !hal::has_only_words(traits().target.format)) return;
  fail(Errc::unsupported,
       "it works along {} elements, and on device {} the limit is {}; work on slices", length,
       traits().info.id, kLongest);
}

const Kernel& Call::kernel(KernelFile file, DType number, std::string_view entry,
                           std::vector<Constant> constants, InPlace in_place, Fusing fusing) const {
  if (number == DType::f64 && !supports(Feature::float64)) {
    fail(Errc::unsupported, "f64 needs the feature float64, which device {} lacks",
         traits().info.id);
  }
  auto& key = thread_own<std::string, struct KernelKey>();
  key.assign(file.name);
  if (number != DType::opaque) key.append(".").append(to_string(number));
  const std::size_t stem_size = key.size();
  key.append(" ").append(entry);
  return kept_kernel(*this, key, in_place, [&] {
    const std::string stem = key.substr(0, stem_size);
    const Library& library = attachments().get<Library>(stem, [&] {
      return std::make_shared<Library>(
          load(Internal::make<Device>(unowned(list_)), file, number, stem));
    });
    const bool is_general = constants.empty();
    auto made = std::make_shared<Kernel>(library.kernel(entry, std::move(constants)));
    detail::KernelState& state = *Internal::state(*made, "kernel");
    if (!kInBrowser && is_general && fusing.specialises && state.device().fuses) {
      state.fusible =
          fusible_kernel(file.name, number, state.plain().artifact(), traits().target, fusing);
    }
    return made;
  });
}

const Kernel& Call::kernel(std::string_view name, KernelDesc (*describe)(), InPlace in_place,
                           Fusing fusing) const {
  return kept_kernel(*this, name, in_place, [&] {
    KernelDesc desc = describe();
    auto artifact = std::make_shared<hal::Artifact>(hal::Artifact{
        .target = traits().target,
        .name = std::string(name),
        .signature = {.parameters = std::move(desc.parameters), .group_size = desc.group_size},
        .generated = false,
        .callable = std::move(desc.cpu)});
    hal::lay_out(artifact->signature);
    auto state =
        std::make_shared<detail::KernelState>(unowned(list_), artifact, detail::Trust::own);
    if (!kInBrowser && state->device().fuses) {
      state->fusible = fusible_pass(std::move(artifact), fusing);
    }
    return std::make_shared<Kernel>(Internal::make<Kernel>(std::move(state)));
  });
}

bool Call::offers(const char* variant, std::string_view backend, Capabilities needs) const {
  if (!backend.empty() && backend != traits().info.backend) return false;
  const CapabilitySets& sets = traits().info.capabilities;
  if (sets.enabled.contains(needs)) return true;
  if (choices == nullptr) return false;
  const auto lacks = [&](Capabilities set, const char* why) {
    if (set.contains(needs)) return false;
    note(variant, text("it needs {}, which {}", to_string(needs.without(set)), why).c_str());
    return true;
  };
  return !(lacks(sets.detected, "the device lacks") || lacks(sets.compiled, "this build lacks") ||
           lacks(sets.enabled, "the mask leaves out"));
}

void Call::note(const char* variant, const char* objection) const {
  if (choices == nullptr) return;
  Choice& open = choices->back();
  if (objection != nullptr) return open.passed_over.push_back({variant, objection});
  open.operation = name_;
  open.variant = variant;
  choices->emplace_back();
}

std::vector<Choice> explain(const Device& device, const std::function<void(Commands&)>& record) {
  if (!record) fail(Errc::invalid_argument, "ops::explain: it was given an empty function");
  std::vector<Choice> made(1);
  Commands list = device.commands();
  const auto restore = [outer = choices](std::vector<Choice>*) { choices = outer; };
  const std::unique_ptr<std::vector<Choice>, decltype(restore)> scope(choices = &made, restore);
  record(list);
  if (list) list.discard();
  made.pop_back();
  return made;
}

std::string to_string(const Choice& choice) {
  std::string line = text("{}: {}", choice.operation, choice.variant);
  for (const Choice::Passed& passed : choice.passed_over) {
    line += text("; not {}, since {}", passed.variant, passed.reason);
  }
  return line;
}

}  // namespace plait::ops
