// Lists, what they become, and the streams that they run on.
#include <bit>

#include "binding.hpp"
#include "call.hpp"
#include "dispatch.hpp"
#include "elements.hpp"
#include "graphics.hpp"
#include "loops.hpp"
#include "os.hpp"

namespace plait::python {
namespace {

using Uses = std::vector<std::pair<AnyBuffer, Access>>;
using Step = Annotated<"collections.abc.Callable[[list[plait._core.Use]], object]">;
using NativeStep = Annotated<"collections.abc.Callable[[int, list[plait._core.Use]], object]">;
using Replacements = std::vector<std::pair<AnyBuffer, AnyBuffer>>;

// Python's Program.
struct TypedProgram {
  Program program;
  HeldFunctions functions;
  Device device;
  bool has_arrays;
};

int visit_all(PyObject* self, const HeldFunctions& functions, visitproc visit, void* arg) {
  Py_VISIT(Py_TYPE(self));
  for (PyObject* function : functions) Py_VISIT(function);
  return 0;
}

// A list that is lent may be handing its functions to the queue.
int traverse_list(PyObject* self, visitproc visit, void* arg) {
  const Recorder* own = nb::inst_ready(self) ? nb::inst_ptr<List>(self)->recorder.get() : nullptr;
  if (own == nullptr || own->lent) return visit_all(self, {}, visit, arg);
  return visit_all(self, own->functions, visit, arg);
}

int traverse_program(PyObject* self, visitproc visit, void* arg) {
  if (!nb::inst_ready(self)) return visit_all(self, {}, visit, arg);
  return visit_all(self, nb::inst_ptr<TypedProgram>(self)->functions, visit, arg);
}

// Only a turn at each submission orders an array that was passed as it is.
void check_overlap(bool overlap, bool has_arrays) {
  if (!overlap || !has_arrays) return;
  refuse(
      "`overlap` needs buffers that can be lent, but the list was given another library's array; "
      "pass device.from_dlpack(array)");
}

// A submission shares the Program's references, which the garbage collector takes for the Program's
// alone. So it gets references of its own.
Submission submit_program(const TypedProgram& self, bool overlap) {
  check_overlap(overlap, self.has_arrays);
  std::shared_ptr<void> kept;
  if (!self.functions.empty()) {
    nb::list functions;
    for (PyObject* function : self.functions) functions.append(nb::handle(function));
    kept = share(std::move(functions));
  }
  return submit([program = self.program, overlap]() mutable { return program.submit({overlap}); },
                std::move(kept));
}

// Python's Deferred. Dropping it commits, and the work must be tracked then too.
class Enqueued {
 public:
  explicit Enqueued(Deferred deferred) : deferred_(std::move(deferred)) {}
  Enqueued(const Enqueued&) = delete;
  Enqueued& operator=(const Enqueued&) = delete;
  ~Enqueued() { commit(); }

  Submission commit() {
    Submission submission = deferred_.commit();
    if (!committed_.exchange(true) && process_ == process_id()) {
      track(submission);
      pending_ = nullptr;
    }
    return submission;
  }

 private:
  Deferred deferred_;
  std::atomic<bool> committed_ = false;
  std::shared_ptr<void> pending_ = unfinished();
  int process_ = process_id();
};
struct DeferredHandle {
  std::shared_ptr<Enqueued> enqueued;
};

std::vector<Use> uses_from(const Uses& pairs) {
  std::vector<Use> uses;
  for (const auto& [buffer, access] : pairs) uses.push_back({buffer, access});
  return uses;
}

std::vector<Use> copy_of(std::span<const Use> uses) { return {uses.begin(), uses.end()}; }

// Reading a buffer now would miss what the list itself is yet to write to it.
nb::handle on_host(const ArrayLike& values, const char* call) {
  if (nb::isinstance<AnyBuffer>(values)) {
    refuse_type(std::string(call) +
                " takes the host's values, not a Buffer; record plait.ops.copy");
  }
  return values;
}

// For a command that has buffers more often than arrays, and is quick.
AnyBuffer view_for(const List& list, const Input& argument, bool written) {
  if (nb::isinstance<AnyBuffer>(argument)) return unwrap<AnyBuffer>(argument.ptr());
  Call call(list);
  AnyBuffer view = written ? call.updated(argument) : call.input(argument);
  list.use().has_arrays = true;
  return view;
}

void record_copy(const List& list, const StrictInput& source, const Output& to) {
  const AnyBuffer from = view_for(list, source, false), target = view_for(list, to, true);
  list.use().commands.copy(from, target);
}

void record_fill(const List& list, const Input& to, const ArrayLike& value) {
  const AnyBuffer target = view_for(list, to, true);
  if (std::array<std::byte, 8> number; pack_number(value.ptr(), target.dtype(), number.data())) {
    return list.use().commands.fill_bytes(target, std::span(number).first(size_of(target.dtype())));
  }
  const Pinned element = pin(with_numpy("contents", on_host(value, "fill"), target, nb::tuple()));
  list.use().commands.fill_bytes(target, element.bytes);
}

void record_upload(const List& list, const ArrayLike& values, const Output& to) {
  const AnyBuffer target = view_for(list, to, true);
  const Contents from(on_host(values, "upload"), target);
  const auto recorder = list.lend();
  const Unlocked unlocked;
  recorder->commands.upload_bytes(from.bytes, target);
}

Submission submit_list(const List& list, bool overlap) {
  check_overlap(overlap, list.use().has_arrays);
  return submit([recorder = list.lend(), overlap] {
    Submission submission = recorder->commands.submit({overlap});
    recorder->forget();
    return submission;
  });
}

void discard(const List& list) {
  const auto recorder = list.lend();
  const Unlocked unlocked;
  recorder->commands.discard();
  recorder->forget();
}

void deallocate_list(PyObject* self) {
  PyObject_GC_UnTrack(self);
  if (const List* list = nb::inst_ready(self) ? nb::inst_ptr<List>(self) : nullptr) {
    const Recorder& recorder = *list->recorder;
    if (!recorder.lent && recorder.commands.size() != 0 &&
        dropped_by_exception(recorder.made_during)) {
      discard(*list);
    }
  }
  deallocate_unlocked<List>(self);
}

void join(const Stream& stream) {
  blocking([=] { stream.synchronize(); }, std::chrono::milliseconds(1));
}

void leave_block(const List& list, nb::handle type, nb::handle /*value*/, nb::handle /*trace*/) {
  if (!type.is_none()) {
    // After Ctrl-C the list may still be with the call that was interrupted.
    if (!list.recorder->lent) discard(list);
    if (PyErr_GivenExceptionMatches(type.ptr(), PyExc_Exception) == 0) return;
  } else if (list.use().commands.size() != 0) {
    submit_list(list, false);
  }
  if (list.joins_stream) join(list.stream);
}

void bind_recording(nb::class_<List>& commands) {
  commands
      .def("copy", record_copy, "source"_a, "to"_a,
           "Copies between views of one type and shape. One may belong to another device.")
      .def("fill", record_fill, "to"_a, "value"_a,
           "Sets every element. The value converts if it fits.")
      .def("upload", record_upload, "values"_a, "to"_a,
           "Records Buffer.write. The values are copied before this returns.")
      .def(
          "temporary",
          [](const List& self, const DTypeLike& dtype, const ShapeLike& shape) {
            return make_buffer(element_from(dtype), shape_from(shape),
                               [&](DType type, const Shape& extents) {
                                 return self.use().commands.temporary(type, extents);
                               });
          },
          "dtype"_a, "shape"_a,
          "Unzeroed scratch for this list alone. Those whose uses do not overlap share memory.")
      .def(
          "host",
          [](const List& self, const Uses& uses, const Step& step) {
            self.use().commands.host(uses_from(uses), [function = Callable(step)](auto bound) {
              function.call([&] { return nb::make_tuple(copy_of(bound)); });
            });
            self.use().functions.push_back(step.ptr());
          },
          "uses"_a, "step"_a,
          "Calls step(uses) on one of Plait's threads at every submission, ordered by its uses.\n\n"
          "It may map the buffers that it is handed, and must not wait. An exception fails the "
          "list.")
      .def(
          "native",
          [](const List& self, const Uses& uses, const NativeStep& enqueue, bool capturable) {
            auto call = [function = Callable(enqueue)](void* stream, std::span<const Use> bound) {
              function.call([&] {
                return nb::make_tuple(reinterpret_cast<std::uintptr_t>(stream), copy_of(bound));
              });
            };
            self.use().commands.native(uses_from(uses), std::move(call), capturable);
            self.use().functions.push_back(enqueue.ptr());
          },
          "uses"_a, "enqueue"_a, "capturable"_a = false,
          "Calls enqueue(stream, uses) at every submission, to put a library's work on the "
          "stream.\n\n"
          "A capturable one may instead be captured into the list's graph.")
      .def(
          "wait",
          [](const List& self, const Event& event, std::uint64_t value) {
            self.use().commands.wait(event, value);
          },
          "event"_a, "value"_a,
          "Holds what is recorded after this until the event reaches `value`.")
      .def(
          "signal",
          [](const List& self, const Event& event, std::uint64_t value) {
            self.use().commands.signal(event, value);
          },
          "event"_a, "value"_a, "Raises the event once what was recorded before has finished.");
}

void bind_ending(nb::class_<List>& commands) {
  commands
      .def_prop_ro(
          "size", [](const List& self) { return self.use().commands.size(); },
          "How many commands it has.")
      .def_prop_ro(
          "device", [](const List& self) { return self.use().commands.device(); },
          "The device that it runs on.")
      .def(
          "schedule", [](const List& self) { return self.use().commands.schedule(); },
          "The order that Plait derives for what is recorded so far.")
      .def("submit", submit_list, nb::kw_only(), "overlap"_a = false,
           "Starts the work, and leaves the list empty. If it raises, the list is kept.\n\n"
           "Work on arrays that other libraries share takes turns with those, unless `overlap`.")
      .def("discard", discard, "Drops the commands on purpose, and leaves the list empty.")
      .def(
          "enqueue",
          [](const List& self, bool overlap) {
            check_overlap(overlap, self.use().has_arrays);
            // The library refuses a wait for this by the thread that enqueued it, so that thread
            // must be the one that does the waiting.
            return result_of([recorder = self.lend(), overlap] {
              DeferredHandle made = {
                  std::make_shared<Enqueued>(recorder->commands.enqueue({overlap}))};
              recorder->forget();
              return made;
            });
          },
          nb::kw_only(), "overlap"_a = false,
          "Takes the list's place in the order now, and runs it once the result is committed.")
      .def(
          "finish",
          [](const List& self) {
            const auto recorder = self.lend();
            const Unlocked unlocked;
            return TypedProgram{recorder->commands.finish(), std::exchange(recorder->functions, {}),
                                recorder->commands.device(),
                                std::exchange(recorder->has_arrays, false)};
          },
          "Makes a Program of the list, and leaves it empty.")
      .def("__enter__", [](nb::handle_t<List> self) { return self; })
      .def("__exit__", leave_block, "type"_a.none(), "value"_a.none(), "traceback"_a.none(),
           "Submits what is recorded, or after an exception discards it.");
}

void set_in_draw(TypedProgram& self, std::size_t command, std::optional<std::size_t> draw,
                 const std::string& name, nb::handle value) {
  std::optional<Parameter> parameter;
  if (!PyFloat_Check(value.ptr()) && !PyLong_Check(value.ptr()) && !nb::inst_check(value)) {
    const Unlocked unlocked;
    parameter = self.program.parameter(command, name, draw);
  }
  const bool is_array = parameter && parameter->access && kind_of(value.ptr()) > ArrayKind::buffer;
  const auto imported = [&] {
    Runner runner(self.device);
    Call call(runner);
    call.forbid_borrowing();
    self.has_arrays = true;
    return parameter->access == Access::read ? call.input(value, name) : call.updated(value, name);
  };
  const Arg argument =
      is_array ? Arg(imported()) : argument_from(value, parameter ? &*parameter : nullptr);
  const Unlocked unlocked;
  Program program = self.program;
  draw ? program.set(command, *draw, name, argument) : program.set(command, name, argument);
}

void set_argument(TypedProgram& self, std::size_t command, const std::string& name,
                  nb::handle value) {
  set_in_draw(self, command, std::nullopt, name, value);
}

void bind_programs(nb::module_& module) {
  const nb::call_guard<Unlocked> unlocked;
  handle_class<TypedProgram>(module, "Program",
                             "A list that is lowered once, and submitted any number of times.",
                             {{Py_tp_traverse, reinterpret_cast<void*>(traverse_program)}})
      .def("submit", submit_program, nb::kw_only(), "overlap"_a = false,
           "Starts it with the arguments as they are now, also while it is still running.")
      .def(
          "rebind", [](TypedProgram& self, const Replacements& all) { self.program.rebind(all); },
          "replacements"_a, unlocked,
          "Replaces each first by its second, all at once. Views of a first follow it.")
      .def(
          "rebind_textures",
          [](TypedProgram& self, const std::vector<std::pair<Texture, Texture>>& all) {
            self.program.rebind_textures(all);
          },
          "replacements"_a, unlocked, "As `rebind`, for textures and attachments.")
      .def("set", set_argument, "command"_a, "parameter"_a, "value"_a,
           "Changes an argument. `command` is what Commands.dispatch returned, or a pass's index.")
      .def("set", set_in_draw, "command"_a, "draw"_a, "parameter"_a, "value"_a,
           "Changes an argument of one draw of a pass. `draw` is what RenderPass.draw returned.")
      .def(
          "set",
          [](TypedProgram& self, std::size_t command, const Grid& grid) {
            self.program.set(command, grid);
          },
          "command"_a, "grid"_a, unlocked, "Changes a dispatch's grid.")
      .def(
          "optimize", [](TypedProgram& self) { self.program.optimize(); }, unlocked,
          "Waits until it is fused, which otherwise happens in the background.")
      .def(
          "schedule", [](const TypedProgram& self) { return self.program.schedule(); }, unlocked,
          "The order that Plait derived for it.");
  handle_class<DeferredHandle>(
      module, "Deferred", "A place in the order whose work is held. Dropping it commits.",
      {{Py_tp_dealloc, reinterpret_cast<void*>(deallocate_unless_exiting<DeferredHandle>)}})
      .def(
          "commit", [](const DeferredHandle& self) { return self.enqueued->commit(); }, unlocked,
          "Releases the work, from any thread. A second call returns the same submission.");
}

void bind_streams(nb::module_& module, DeviceClass& device) {
  handle_class<Stream>(module, "Stream",
                       "A timeline: each of its lists starts after the one before has finished.")
      .def(
          "commands", [](const Stream& self) { return List::of(self.commands(), self); },
          "An empty list on this stream.")
      .def(
          "scope", [](const Stream& self) { return List::of(self.commands(), self, true); },
          "The same, but its `with` block also waits for the stream, even after an exception.")
      .def("synchronize", join, "Waits for its lists, and raises an error that nobody has seen.")
      .def(
          "native",
          [](const Stream& self) { return reinterpret_cast<std::uintptr_t>(self.native()); },
          "A CUstream or a hipStream_t, or 0 on the CPU. Needs Feature.native_interop.");
  device
      .def(
          "commands", [](const Device& self) { return List::of(self.commands()); },
          "An empty list, which is ordered against others by its data alone.")
      .def(
          "stream",
          [](const Device& self, std::optional<std::uintptr_t> native) {
            return native ? self.stream(std::bit_cast<void*>(*native)) : self.stream();
          },
          "native"_a = nb::none(), nb::call_guard<Unlocked>(),
          "A new stream, or one that borrows a CUstream of the primary context.")
      .def("default_stream", &Device::default_stream, nb::call_guard<Unlocked>(),
           "The same timeline on every call.");
}

}  // namespace

void bind_commands(nb::module_& module, DeviceClass& device) {
  handle_class<Use>(module, "Use", "A buffer that a host step or a native command is handed.")
      .def_prop_ro("buffer", [](const Use& self) { return self.buffer; })
      .def_ro("access", &Use::access);

  auto commands = handle_class<List>(
      module, "Commands",
      "Work being recorded, by one thread at a time. A call that raises records nothing.\n\n"
      "Results are as if its commands ran one after another. A `with` block submits it.",
      {{Py_tp_dealloc, reinterpret_cast<void*>(deallocate_list)},
       {Py_tp_traverse, reinterpret_cast<void*>(traverse_list)},
       {Py_tp_methods, commands_methods()}});
  bind_recording(commands);
  bind_loops(module, commands);
  bind_graphics(module, device, commands);
  bind_ending(commands);
  bind_programs(module);
  bind_streams(module, device);
  prepare_dispatch();
}

}  // namespace plait::python
