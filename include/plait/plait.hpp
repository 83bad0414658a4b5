// The whole public API. docs/ordering.md has the rules that it keeps.
#pragma once

#include <plait/api.hpp>
#include <plait/arg.hpp>
#include <plait/buffer.hpp>
#include <plait/bundle.hpp>
#include <plait/capabilities.hpp>
#include <plait/commands.hpp>
#include <plait/cpu_call.hpp>
#include <plait/device.hpp>
#include <plait/device_info.hpp>
#include <plait/dtype.hpp>
#include <plait/error.hpp>
#include <plait/event.hpp>
#include <plait/feature.hpp>
#include <plait/grid.hpp>
#include <plait/kernel.hpp>
#include <plait/memory.hpp>
#include <plait/parameter.hpp>
#include <plait/program.hpp>
#include <plait/schedule.hpp>
#include <plait/shape.hpp>
#include <plait/stream.hpp>
#include <plait/submission.hpp>
