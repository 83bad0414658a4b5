// The handles that wait: Submission and Event.
#include "binding.hpp"

namespace plait::python {
namespace {

using Callback = Annotated<"collections.abc.Callable[[plait._error.Error | None], object]">;
using Awaiter = Annotated<"collections.abc.Generator[typing.Any, None, None]">;

void then(const Submission& submission, const Callback& callback) {
  auto notify = [function = Callable(callback), pending = unfinished()](const Error* error) {
    function.notify(
        [&] { return nb::make_tuple(error != nullptr ? exception_from(*error) : nb::none()); });
  };
  const Unlocked unlocked;
  submission.then(std::move(notify));
}

}  // namespace

void bind_completion(nb::module_& module, DeviceClass& device) {
  const nb::call_guard<Unlocked> unlocked;
  nb::class_<Submission>(module, "Submission", "Submitted work. Dropping it does not wait.",
                         nb::is_final())
      .def("done", &Submission::done, unlocked, "Whether it has finished, well or not.")
      .def(
          "wait",
          [](const Submission& self, std::optional<double> timeout) { return wait(self, timeout); },
          "timeout"_a = nb::none(),
          "Waits for it and its callbacks, and raises its error. False if the seconds ran out.")
      .def("then", then, "callback"_a,
           "Calls `callback` once, with the Error or None: on one of Plait's threads, or here if\n"
           "the work has finished. It may call anything that does not wait.")
      .def(
          "__await__",
          [](nb::handle_t<Submission> self) -> Awaiter {
            return call_helper("plait._async", "completion", nb::make_tuple(self));
          },
          "Waits in asyncio, and raises its error.");

  handle_class<Event>(module, "Event",
                      "A 64-bit counter that only rises, for the host and for any device.",
                      {{Py_tp_dealloc, reinterpret_cast<void*>(deallocate_unless_exiting<Event>)}})
      .def_prop_ro("value", &Event::value, "The counter now.")
      .def("signal", &Event::signal, "value"_a, unlocked,
           "Raises the counter, unless it is there already.")
      .def(
          "wait",
          [](const Event& self, std::uint64_t value, std::optional<double> timeout) {
            return wait_in_slices(
                [=](std::chrono::nanoseconds time) { return self.wait(value, time); }, timeout);
          },
          "value"_a, "timeout"_a = nb::none(),
          "Waits for the counter to reach `value`. False if the seconds ran out.\n\n"
          "Raises the error of a list that failed before it could signal.");
  device.def("event", &Device::event, "A new event, at zero.");
}

}  // namespace plait::python
