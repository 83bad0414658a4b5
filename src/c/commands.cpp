// Lists and programs.
#include <deque>

#include "c/arguments.hpp"
#include "c/boundary.hpp"

using namespace plait;
using namespace plait::c;

namespace {

std::vector<Use> uses_of(std::span<const plait_use> uses) {
  std::vector<Use> result;
  for (const plait_use& use : uses) {
    const std::size_t index = result.size();
    if (use.reserved != 0) refuse("`uses[{}].reserved` is {}, but must be 0", index, use.reserved);
    if (use.access < 0 || use.access > PLAIT_ACCESS_ACCUMULATE) {
      refuse("`uses[{}].access` is {}, which is no PLAIT_ACCESS_*", index, use.access);
    }
    result.push_back({held(use.buffer, "uses[{}].buffer", index), static_cast<Access>(use.access)});
  }
  return result;
}

void run_step(plait_step_fn step, void* user, std::span<const Use> bound) {
  std::deque<plait_buffer> buffers;
  std::vector<plait_use> uses;
  for (const Use& use : bound) {
    buffers.emplace_back(use.buffer).lent = true;
    uses.push_back({&buffers.back(), static_cast<plait_access>(use.access)});
  }
  call_back("a host step", [&] { return step(user, uses.data(), uses.size()); });
}

std::function<void()> body_of(plait_body_fn body, void* user, plait_commands* commands) {
  required(body, "body");
  return [=] { call_back("a loop's body", [&] { return body(user, commands); }); };
}

// `new` allocates before it submits, so a failure never hides work that has begun.
template <class Submit>
plait_status submitted(const char* function, plait_submission** submission, const Submit& submit) {
  if (submission == nullptr) return guarded(function, [&] { submit(); });
  return giving(function, submission, [&] { return new plait_submission(submit()); });
}

// For a call that empties the list.
Commands& to_empty(plait_commands* commands) {
  Commands& list = held(commands, "commands");
  commands->failed_calls_before = failed_calls();
  return list;
}

}  // namespace

plait_commands::~plait_commands() {
  if (failed_calls() != failed_calls_before) plait_commands_discard(this);
}

plait_status plait_device_commands(const plait_device* device, plait_commands** commands) {
  return giving(__func__, commands,
                [&] { return new plait_commands(held(device, "device").commands()); });
}

plait_status plait_commands_dispatch(plait_commands* commands, const plait_kernel* kernel,
                                     const plait_grid* grid, const plait_arg* args, uint64_t count,
                                     uint64_t* index) {
  return guarded(__func__, [&] {
    Commands& list = held(commands, "commands");
    const Kernel& own = held(kernel, "kernel");
    const std::size_t command = dispatch(list, own, kernel->is_operation ? Grid() : grid_of(grid),
                                         array_of(args, count, "args"));
    if (index != nullptr) *index = command;
  });
}

plait_status plait_commands_copy(plait_commands* commands, const plait_buffer* from,
                                 const plait_buffer* to) {
  return guarded(__func__,
                 [&] { held(commands, "commands").copy(held(from, "from"), held(to, "to")); });
}

plait_status plait_commands_fill(plait_commands* commands, const plait_buffer* to,
                                 const void* element, uint64_t size) {
  return guarded(__func__, [&] {
    held(commands, "commands").fill_bytes(held(to, "to"), bytes_of(element, size, "element"));
  });
}

plait_status plait_commands_upload(plait_commands* commands, const void* from, uint64_t size,
                                   const plait_buffer* to) {
  return guarded(__func__, [&] {
    held(commands, "commands").upload_bytes(bytes_of(from, size, "from"), held(to, "to"));
  });
}

plait_status plait_commands_temporary(plait_commands* commands, plait_dtype dtype,
                                      const int64_t* shape, uint32_t rank, plait_buffer** buffer) {
  return giving(__func__, buffer, [&] {
    return new plait_buffer(
        held(commands, "commands").temporary(dtype_from(dtype), shape_of(shape, rank, "shape")));
  });
}

plait_status plait_commands_host(plait_commands* commands, const plait_use* uses, uint64_t count,
                                 plait_step_fn step, void* user, plait_drop_fn drop) {
  return guarded(__func__, [&] {
    const auto owner = owner_of(user, drop);
    required(step, "step");
    held(commands, "commands")
        .host(uses_of(array_of(uses, count, "uses")),
              [step, user, owner](std::span<const Use> bound) { run_step(step, user, bound); });
  });
}

plait_status plait_commands_repeat_while(plait_commands* commands, const plait_buffer* condition,
                                         int64_t at_most, plait_body_fn body, void* user,
                                         uint64_t* index) {
  return guarded(__func__, [&] {
    const std::size_t loop =
        held(commands, "commands")
            .repeat_while(held(condition, "condition"), at_most, body_of(body, user, commands));
    if (index != nullptr) *index = loop;
  });
}

plait_status plait_commands_when(plait_commands* commands, const plait_buffer* condition,
                                 plait_body_fn body, void* user, uint64_t* index) {
  return guarded(__func__, [&] {
    const std::size_t loop = held(commands, "commands")
                                 .when(held(condition, "condition"), body_of(body, user, commands));
    if (index != nullptr) *index = loop;
  });
}

plait_status plait_commands_wait(plait_commands* commands, const plait_event* event,
                                 uint64_t value) {
  return guarded(__func__, [&] { held(commands, "commands").wait(held(event, "event"), value); });
}

plait_status plait_commands_signal(plait_commands* commands, const plait_event* event,
                                   uint64_t value) {
  return guarded(__func__, [&] { held(commands, "commands").signal(held(event, "event"), value); });
}

plait_status plait_commands_explain(plait_commands* commands, const char** text) {
  return guarded(__func__, [&] {
    const Commands& list = held(commands, "commands");
    required(text, "text");
    commands->explanation = list.schedule().explain();
    *text = commands->explanation.c_str();
  });
}

plait_status plait_commands_submit(plait_commands* commands, plait_submission** submission) {
  return submitted(__func__, submission, [&] { return to_empty(commands).submit(); });
}

plait_status plait_commands_finish(plait_commands* commands, plait_program** program) {
  return giving(__func__, program, [&] { return new plait_program(to_empty(commands).finish()); });
}

plait_status plait_commands_discard(plait_commands* commands) {
  return guarded(__func__, [&] { to_empty(commands).discard(); });
}

plait_status plait_program_submit(plait_program* program, plait_submission** submission) {
  return submitted(__func__, submission, [&] { return held(program, "program").submit(); });
}

plait_status plait_program_optimize(plait_program* program) {
  return guarded(__func__, [&] { held(program, "program").optimize(); });
}

plait_status plait_program_set(plait_program* program, uint64_t command, const plait_arg* arg) {
  return guarded(__func__, [&] {
    const char* name = required(required(arg, "arg")->name, "arg->name");
    held(program, "program").set(to_size(command), name, arg_of(*arg));
  });
}

plait_status plait_program_set_grid(plait_program* program, uint64_t command,
                                    const plait_grid* grid) {
  return guarded(__func__, [&] { held(program, "program").set(to_size(command), grid_of(grid)); });
}

plait_status plait_program_rebind(plait_program* program, const plait_buffer* const* from,
                                  const plait_buffer* const* to, uint64_t count) {
  return guarded(__func__, [&] {
    const auto olds = array_of(from, count, "from");
    const auto news = array_of(to, count, "to");
    std::vector<std::pair<AnyBuffer, AnyBuffer>> pairs(count);
    for (std::size_t index = 0; index < count; ++index) {
      pairs[index] = {held(olds[index], "from[{}]", index), held(news[index], "to[{}]", index)};
    }
    held(program, "program").rebind(pairs);
  });
}
