#pragma once

#include <memory>

#include <plait/commands.hpp>

#include "core/checked/ledger.hpp"
#include "core/device_state.hpp"
#include "core/operation_calls.hpp"

namespace plait::detail {

struct CommandsState {
  std::shared_ptr<DeviceState> device;
  std::shared_ptr<Timeline> timeline;
  std::shared_ptr<Recording> recording;  ///< Null while the list is empty.
  std::unique_ptr<Ledger> ledger = {};   ///< Of `recording`, in checked mode.
  OperationCalls operations = {};        ///< In `recording`.
};

Commands make_commands(std::shared_ptr<DeviceState> device, std::shared_ptr<Timeline> timeline);
/// What a call on `commands` records into. Throws if the list cannot be used now.
Recording& recording_of(const Commands& commands);
Schedule make_schedule(const Recording& list);
Program make_program(const CommandsState& list, std::shared_ptr<Recording> recording);

}  // namespace plait::detail
