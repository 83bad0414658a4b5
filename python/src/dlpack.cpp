#include "binding.hpp"

void plait::python::bind_dlpack(nb::class_<Device>& /*device*/, nb::class_<AnyBuffer>& /*buffer*/) {
}
