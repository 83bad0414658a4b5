#pragma once

#include <memory>
#include <vector>

#include <plait/commands.hpp>

#include "core/list/unsubmitted_writes.hpp"
#include "core/record/operation_calls.hpp"
#include "core/state/device_state.hpp"

namespace plait::detail {

struct CommandsState {
  std::shared_ptr<DeviceState> device;
  std::shared_ptr<Timeline> timeline;
  std::shared_ptr<Recording> recording;                 ///< Null while the list is empty.
  std::unique_ptr<UnsubmittedWrites> unsubmitted = {};  ///< Of `recording`, in checked mode.
  OperationCalls operations = {};                       ///< In `recording`.
  std::vector<std::size_t> open_loops = {};  ///< Whose bodies have not ended, the innermost last.
  bool refused = false;                      ///< Submitting or finishing `recording` has thrown.
};

Commands make_commands(std::shared_ptr<DeviceState> device, std::shared_ptr<Timeline> timeline);
/// What a call on `commands` records into. Throws if the list cannot be used now.
Recording& recording_of(const Commands& commands);
/// Throws invalid_argument while the body of a loop is being recorded.
void check_outside_bodies(const Commands& commands, const char* what, const char* why);
/// Commands::native, of which `call` has the uses, the body and the options.
void record_native(const Commands& commands, HostCall call);
Schedule make_schedule(const std::shared_ptr<Recording>& recording);
Program make_program(const CommandsState& list, std::shared_ptr<Recording> recording);

}  // namespace plait::detail
