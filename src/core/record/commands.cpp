#include <exception>

#include <plait/device.hpp>

#include "base/error.hpp"
#include "core/buffer/staging.hpp"
#include "core/buffer/step_mappings.hpp"
#include "core/common/internal.hpp"
#include "core/list/operands.hpp"
#include "core/lower/pipeline.hpp"
#include "core/queue/submit.hpp"
#include "core/record/commands_state.hpp"
#include "core/record/dispatch.hpp"
#include "core/state/kernel_state.hpp"

namespace plait {

using namespace detail;

namespace {

using Body = std::function<void(void*, std::span<const Use>)>;

void record_host_call(const Commands& commands, Kind kind, HostCall host_call) {
  Recording& list = recording_of(commands);
  if (kind != Kind::batch) {
    check_outside_bodies(commands, host_call.name,
                         "a body takes only commands that run on the device");
  }
  Draft& draft = list.draft();
  draft.begin(kind, kind == Kind::batch ? hal::Op::native : hal::Op::none, 0);
  draft.host_call = seal(std::move(host_call));
  try {
    for (const Use& use : draft.host_call->uses) {
      const BufferView side = use.buffer;
      const std::size_t operand = add_operand(
          list, draft, make_operand(side.allocation, side.layout, use.access, Operand::kNoAddress));
      check_not_overlapping_itself(draft, operand, side.layout);
    }
    list.append(draft);
  } catch (...) {
    draft.host_call = nullptr;
    throw;
  }
}

HostCall with_body(const char* name, std::vector<Use> uses, Body body) {
  HostCall host_call;
  host_call.name = name;
  host_call.uses = std::move(uses);
  host_call.body = std::make_shared<const Body>(std::move(body));
  return host_call;
}

void record_event(const Commands& commands, Kind kind, const Event& event, std::uint64_t value) {
  HostCall host_call;
  host_call.name = kind == Kind::gate ? "wait" : "signal";
  host_call.event = Internal::state(event, "event");
  if (kind == Kind::gate) host_call.event = host_call.event->shared_from_this();
  host_call.value = value;
  record_host_call(commands, kind, std::move(host_call));
}

void copy_through_host(void* /*stream*/, std::span<const Use> uses) {
  const BufferView from = uses[0].buffer;
  const BufferView to = uses[1].buffer;
  const std::size_t bytes = bytes_in(from.layout);
  if (from.allocation.host != nullptr && from.layout.dense) {
    return move_in({from.allocation.host + from.layout.first_byte, bytes}, to);
  }
  if (to.allocation.host != nullptr && to.layout.dense) {
    return move_out(from, {to.allocation.host + to.layout.first_byte, bytes});
  }
  const auto bounce = std::make_unique_for_overwrite<std::byte[]>(bytes);
  move_out(from, {bounce.get(), bytes});
  move_in({bounce.get(), bytes}, to);
}

[[gnu::noinline]] void begin(CommandsState& state) {
  auto recording = RecordingPool::take(*state.device);
  if (const auto& open_lists = state.device->open_lists) {
    state.unsubmitted = std::make_unique<UnsubmittedWrites>(*open_lists, *recording);
  }
  state.recording = std::move(recording);
}

void check_outside_pass(Recording& list) {
  if (list.pass().open) [[unlikely]] {
    fail(Errc::invalid_argument, "the list is recording a pass; do this before or after render()");
  }
}

const std::shared_ptr<Recording>& shared_recording_of(const Commands& commands, const char* what) {
  recording_of(commands);
  const CommandsState& state = *Internal::state(commands, "list");
  if (!state.open_loops.empty()) check_outside_bodies(commands, what, "end the body first");
  return state.recording;
}

// For a call that goes on to end(), unless it throws.
const std::shared_ptr<Recording>& recording_to_end(const Commands& commands, const char* what) {
  const auto& recording = shared_recording_of(commands, what);
  Internal::state(commands, "list")->refused = true;
  return recording;
}

void warn_if_unsubmitted(const CommandsState* state) {
  if (state == nullptr || !state->recording || state->recording->size() == 0) return;
  const DeviceState& device = *state->device;
  if (state->refused || device.lost() || device.inherited() || std::uncaught_exceptions() != 0) {
    return;
  }
  const Recording& list = *state->recording;
  warn(
      text("a list of {} command{}, starting with {}, was dropped without being submitted; "
           "call discard if that is meant",
           list.size(), list.size() == 1 ? "" : "s", list.name(0)));
}

// Call it only once the recording has been accepted: a list that was refused keeps its commands.
void end(CommandsState& state) {
  state.unsubmitted = nullptr;
  state.refused = false;
  state.recording = nullptr;
  state.operations.clear();
}

}  // namespace

Recording& detail::recording_of(const Commands& commands) {
  CommandsState& state = *Internal::state(commands, "list");
  state.device->check();
  if (!state.recording) begin(state);
  check_outside_pass(*state.recording);
  return *state.recording;
}

void detail::record_native(const Commands& commands, HostCall call) {
  recording_of(commands).device().require_interop("a native command");
  record_host_call(commands, Kind::batch, std::move(call));
}

Commands detail::make_commands(std::shared_ptr<DeviceState> device,
                               std::shared_ptr<Timeline> timeline) {
  device->check();
  return Internal::make<Commands>(std::make_unique<CommandsState>(
      CommandsState{std::move(device), std::move(timeline), nullptr}));
}

Commands::Commands() = default;
Commands::Commands(Commands&& other) noexcept = default;
Commands& Commands::operator=(Commands&& other) noexcept {
  if (this != &other) warn_if_unsubmitted(std::exchange(state_, std::move(other.state_)).get());
  return *this;
}
Commands::~Commands() { warn_if_unsubmitted(state_.get()); }

std::size_t Commands::dispatch_views(const Kernel& kernel, const Grid& grid,
                                     std::span<const ArgView> args) {
  Recording& list = recording_of(*this);
  const auto& state = Internal::state(kernel, "kernel");
  if (state->operation() != nullptr) [[unlikely]] {
    check_call(list, *state, args.size());
    const std::size_t first = list.size();
    state->operation()->record(*this, args);
    if (list.size() == first) {
      // Its output is empty. It takes an index all the same, or Program::set would change the next.
      list.draft().begin(Kind::batch, hal::Op::none, 0);
      list.append(list.draft());
    }
    state_->operations.note(*state->operation(), args, first, list.size());
    return first;
  }
  draft_dispatch(list, list.draft(), state, grid, args);
  return list.append(list.draft());
}

void Commands::copy(const AnyBuffer& from, const AnyBuffer& to) {
  Recording& list = recording_of(*this);
  const BufferView source = from;
  const BufferView target = to;
  if (from.dtype() != to.dtype() || from.element_bytes() != to.element_bytes() ||
      !(source.layout.shape == target.layout.shape)) {
    fail(Errc::invalid_argument,
         "copy: the source ({}) is {} of {}, but the target ({}) is {} of {}; reshape or "
         "reinterpret one if that is meant",
         source.allocation.name(), to_string(from.shape()),
         element_name(from.dtype(), from.element_bytes()), target.allocation.name(),
         to_string(to.shape()), element_name(to.dtype(), to.element_bytes()));
  }
  if (const auto why = layout_difference(source.layout.type, target.layout.type); !why.empty()) {
    fail(Errc::invalid_argument,
         "copy: the target ({}) holds {}, but in the source ({}) {}; reinterpret one if that is "
         "meant",
         target.allocation.name(), to_string(target.layout.type), source.allocation.name(), why);
  }
  if ((source.allocation.device == state_->device) ==
      (target.allocation.device == state_->device)) {
    list.append(draft_copy(list, source, target));
    return;
  }
  HostCall host_call = with_body("copy between devices",
                                 {{from, Access::read}, {to, Access::write}}, copy_through_host);
  host_call.between_devices = true;
  record_host_call(*this, Kind::step, std::move(host_call));
}

void Commands::fill_bytes(const AnyBuffer& to, std::span<const std::byte> element) {
  Recording& list = recording_of(*this);
  list.append(draft_fill(list, to, element));
}

void Commands::upload_bytes(std::span<const std::byte> from, const AnyBuffer& to) {
  Recording& list = recording_of(*this);
  list.append(draft_upload(list, from, to));
}

AnyBuffer Commands::temporary(DType dtype, Shape shape) {
  return make_temporary(dtype, size_of(dtype), shape);
}

AnyBuffer Commands::make_temporary(DType dtype, std::size_t element_bytes, const Shape& shape) {
  Recording& list = recording_of(*this);
  const Layout layout = dense_layout(dtype, element_bytes, shape, Errc::out_of_memory);
  check_buffer_size(list.device(), bytes_in(layout));
  return Internal::buffer(list.make_temporary(bytes_in(layout)), layout);
}

void Commands::host(std::vector<Use> uses, std::function<void(std::span<const Use>)> step) {
  if (!step) fail(Errc::invalid_argument, "host: the step is an empty function");
  Body body = [step = std::move(step)](void*, std::span<const Use> bound) {
    with_step_mappings(bound, [&] { step(bound); });
  };
  record_host_call(*this, Kind::step, with_body("host step", std::move(uses), std::move(body)));
}

void Commands::native(std::vector<Use> uses, Body enqueue, bool capturable) {
  if (!enqueue) fail(Errc::invalid_argument, "native: the command is an empty function");
  HostCall host_call = with_body("native command", std::move(uses), std::move(enqueue));
  host_call.native.capturable = capturable;
  record_native(*this, std::move(host_call));
}

void Commands::wait(const Event& event, std::uint64_t value) {
  record_event(*this, Kind::gate, event, value);
}

void Commands::signal(const Event& event, std::uint64_t value) {
  record_event(*this, Kind::signal, event, value);
}

std::size_t Commands::size() const {
  const auto& recording = Internal::state(*this, "list")->recording;
  return recording ? recording->size() : 0;
}

Device Commands::device() const {
  return Internal::make<Device>(Internal::state(*this, "list")->device);
}

Schedule Commands::schedule() const {
  return make_schedule(shared_recording_of(*this, "schedule"));
}

Submission Commands::submit(SubmitOptions options) {
  const auto& list = recording_to_end(*this, "submit");
  SubmitResult result = submit_once(
      list, {.timeline = state_->timeline, .obeys_forced_order = true, .overlap = options.overlap});
  end(*state_);
  return Internal::make<Submission>(std::move(result.work));
}

Deferred Commands::enqueue(SubmitOptions options) {
  const auto& list = recording_to_end(*this, "enqueue");
  SubmitResult result = submit_once(list, {.timeline = state_->timeline,
                                           .deferred = true,
                                           .what = "enqueue",
                                           .obeys_forced_order = true,
                                           .overlap = options.overlap});
  end(*state_);
  return Internal::deferred<Deferred>(std::move(result.gate),
                                      Internal::make<Submission>(std::move(result.work)));
}

Program Commands::finish() {
  auto placed = run_passes(Phase::finish, recording_to_end(*this, "finish"));
  Program program = make_program(*state_, std::move(placed));
  end(*state_);
  return program;
}

void Commands::discard() {
  CommandsState& state = *Internal::state(*this, "list");
  if (state.recording) check_outside_pass(*state.recording);
  if (!state.open_loops.empty()) check_outside_bodies(*this, "discard", "end the body first");
  end(state);
}

}  // namespace plait
