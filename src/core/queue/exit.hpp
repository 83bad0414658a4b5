#pragma once

namespace plait::detail {

/// Makes exit() let released work finish first, and warn of failures that nobody has seen.
/// To be called once a driver has been loaded.
void drain_at_exit();

}  // namespace plait::detail
