// Schedules and profiles.
#include "binding.hpp"

namespace plait::python {
namespace {

double seconds_in(std::chrono::nanoseconds time) {
  return std::chrono::duration<double>(time).count();
}

template <class T>
auto in_seconds(std::chrono::nanoseconds T::* member) {
  return [member](const T& self) { return seconds_in(self.*member); };
}

void bind_schedules(nb::module_& module) {
  record_class<Dependency>(module, "Dependency", "Why one command of a list runs after another.")
      .def_ro("before", &Dependency::before, "The earlier command's index.")
      .def_ro("after", &Dependency::after, "The later command's index.")
      .def_ro("hazard", &Dependency::hazard)
      .def_ro("buffer", &Dependency::buffer, "Its label.")
      .def_ro("first_byte", &Dependency::first_byte,
              "Of the allocation: where what they share starts.")
      .def_ro("last_byte", &Dependency::last_byte, "One past its end.");
  record_class<Schedule::Launch>(module, "Launch",
                                 "What an optimised Program hands to the device as one.")
      .def_ro("commands", &Schedule::Launch::commands, "The indices of those that it holds.")
      .def_ro("name", &Schedule::Launch::name, "Of a fused kernel; else empty.")
      .def_ro("reason", &Schedule::Launch::reason, "Why it was not joined with more, or empty.");
  record_class<Schedule>(module, "Schedule",
                         "The order that Plait derived for a list. A notebook draws it.")
      .def_ro("commands", &Schedule::commands, "How many do something.")
      .def_ro("barriers", &Schedule::barriers, "One fewer than the longest chain has commands.")
      .def_ro("launches", &Schedule::launches,
              "Of a Program after `optimize`; else there are none.")
      .def("dependencies", &Schedule::dependencies, "limit"_a = 100'000,
           "The first `limit` direct dependencies, ordered by the later command.")
      .def("explain", &Schedule::explain, "Each dependency, as a line of text.")
      .def("dot", &Schedule::dot, "The same as a Graphviz graph.")
      .def(
          "_repr_svg_",
          [](nb::handle_t<Schedule> self) {
            return nb::str(call_helper("plait._drawing", "svg", nb::make_tuple(self)));
          },
          "The same as a picture.");
}

void bind_profiles(nb::module_& module) {
  record_class<ProfileRow>(module, "ProfileRow", "All calls of one kernel. Times are in seconds.")
      .def_ro("name", &ProfileRow::name, "A kernel's, or 'copy', 'fill' and so on.")
      .def_prop_ro(
          "groups",
          [](const ProfileRow& self) {
            return tuple_from({self.groups[0], self.groups[1], self.groups[2]});
          },
          "Of a dispatch, if rows are split by grid.")
      .def_ro("calls", &ProfileRow::calls)
      .def_prop_ro("total", in_seconds(&ProfileRow::total))
      .def_prop_ro("critical", in_seconds(&ProfileRow::critical),
                   "The part of `total` that is on the critical path.")
      .def_ro("bytes", &ProfileRow::bytes, "Of the views that all its calls declared.")
      .def_prop_ro("mean", [](const ProfileRow& self) { return seconds_in(self.mean()); })
      .def_prop_ro("bytes_per_second", &ProfileRow::bytes_per_second);
  record_class<Profile>(module, "Profile", "What a device has spent its time on, in seconds.")
      .def_ro("device", &Profile::device)
      .def_ro("rows", &Profile::rows, "The largest total first.")
      .def_ro("submissions", &Profile::submissions)
      .def_prop_ro("elapsed", in_seconds(&Profile::elapsed),
                   "From the first command's start to the last one's end.")
      .def_prop_ro("busy", in_seconds(&Profile::busy), "While at least one command ran.")
      .def_prop_ro("total", in_seconds(&Profile::total), "Of all rows.")
      .def_prop_ro("critical_path", in_seconds(&Profile::critical_path),
                   "The slowest chain of each submission, summed.")
      .def_prop_ro("overlap", &Profile::overlap, "How many commands ran at once while any did.")
      .def("table", &Profile::table, "All of it as text.");

  const nb::call_guard<Unlocked> unlocked;
  module.def(
      "profile", [](const Device& device, bool by_grid) { return profile(device, {by_grid}); },
      "device"_a, nb::kw_only(), "by_grid"_a = false, unlocked,
      "The finished work of a device that was opened with profile=True. It never waits.");
  module.def("reset_profile", reset_profile, "device"_a, unlocked,
             "Forgets all that has been submitted so far, in the trace too.");
  module.def("write_trace", write_trace, "device"_a, "path"_a, unlocked,
             "Writes the same work as a trace that Perfetto opens.");
}

}  // namespace

void bind_reports(nb::module_& module) {
  bind_schedules(module);
  bind_profiles(module);
}

}  // namespace plait::python
