#pragma once

namespace plait::detail {

/// Makes exit() let running work finish first. To be called once a driver has been loaded.
void drain_at_exit();

}  // namespace plait::detail
