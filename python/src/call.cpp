#include "call.hpp"

#include <fmt/format.h>

#include <map>

#include "dispatch.hpp"
#include "elements.hpp"

namespace plait::python {
namespace {

// By Python's Device. Guarded by the GIL, and never destroyed.
std::map<PyObject*, Runner>& runners() {
  static auto& all = *new std::map<PyObject*, Runner>;
  return all;
}

std::string argument_named(std::string_view name) {
  return name.empty() ? "an argument" : fmt::format("'{}'", name);
}

ops::Operand number_from(nb::handle value) {
  const nb::object plain = unboxed(value);
  if (std::int64_t whole = 0; nb::try_cast(plain, whole, false)) return whole;
  if (std::uint64_t whole = 0; nb::try_cast(plain, whole, false)) return whole;
  if (PyBool_Check(plain.ptr())) return plain.is(Py_True);
  double number = 0;
  if (PySequence_Check(plain.ptr()) != 0 || !nb::try_cast(plain, number)) {
    refuse_type("an operand is a Buffer, an array or a number, not " + class_name(value));
  }
  return number;
}

}  // namespace

Call::Call(const List& list)
    : list_(&list),
      own_runner_(std::in_place, list.use().commands.device()),
      runner_(&*own_runner_),
      can_borrow_(false) {}

Call::Call(Runner& runner)
    : runner_(&runner), can_borrow_(runner.place.is_cpu() || runner.place.has_streams()) {}

Call::~Call() {
  if (direct_ && !runner_->idle) {
    direct_->discard();
    runner_->idle = std::move(direct_);
  }
}

ArrayKind Call::consider(nb::handle argument) {
  const ArrayKind kind = kind_of(argument.ptr());
  if (kind == ArrayKind::none) return kind;
  const bool has_one_order = place().is_cpu() || kind_ == ArrayKind::buffer || kind_ == kind;
  can_borrow_ &= has_one_order && (kind == ArrayKind::numpy || kind >= ArrayKind::cupy);
  kind_ = std::max(kind_, kind);
  return kind;
}

// An array without axes is taken for its number if the host has it and the device may not.
bool Call::is_number(nb::handle operand) const {
  const ArrayKind kind = kind_of(operand.ptr());
  if (kind <= ArrayKind::buffer) return kind == ArrayKind::none;
  if (place().is_cpu()) return false;
  if (!nb::getattr(operand, "ndim", nb::none()).equal(nb::int_(0))) return false;
  return kind == ArrayKind::numpy ||
         nb::cast<bool>(call_helper("plait._libraries", "is_on_host", nb::make_tuple(operand)));
}

void Call::consider_operand(nb::handle argument) {
  if (!is_number(argument)) consider(argument);
}

bool Call::is_direct() {
  if (direct_) return true;
  if (!can_borrow_ || kind_ == ArrayKind::buffer) return false;
  direct_ = runner_->idle ? std::move(runner_->idle) : DirectCall(device());
  runner_->idle.reset();
  return true;
}

AnyBuffer Call::view_of(nb::handle argument, ArrayKind kind, std::string_view name) {
  if (ForeignArray array; is_direct() && describe_array(argument.ptr(), kind, place(), array)) {
    AnyBuffer view = direct_->borrow(array);
    if (kind == ArrayKind::torch && view.size() > model_size_ && view.dense()) {
      model_ = argument.ptr();
      model_type_ = {array.dtype, array.shape};
      model_size_ = view.size();
    }
    return view;
  }
  has_imports_ = true;
  return import_argument(device(), argument, kind, name);
}

AnyBuffer Call::input(nb::handle argument, std::string_view name) {
  const ArrayKind kind = kind_of(argument.ptr());
  if (kind == ArrayKind::buffer) return nb::cast<const AnyBuffer&>(argument);
  if (kind == ArrayKind::none) {
    if (argument.is_none()) return {};
    refuse_type(argument_named(name) + " must be a Buffer or an array, not " +
                class_name(argument));
  }
  if (kind == ArrayKind::torch && checks_gradients_ && needs_gradient(argument.ptr())) {
    refuse(argument_named(name) +
           " is a tensor that requires a gradient, which this call would not give it; pass "
           "tensor.detach(), or call a [Differentiable] function");
  }
  return view_of(argument, kind, name);
}

AnyBuffer Call::updated(nb::handle argument, std::string_view name) {
  const bool checked_inputs = std::exchange(checks_gradients_, true);
  AnyBuffer view = input(argument, name);
  checks_gradients_ = checked_inputs;
  if (kind_of(argument.ptr()) == ArrayKind::torch) note_write(argument.ptr());
  return view;
}

ops::Operand Call::operand(nb::handle argument) {
  if (is_number(argument)) return number_from(argument);
  if (kind_of(argument.ptr()) == ArrayKind::buffer) return nb::cast<const AnyBuffer&>(argument);
  return operands_.emplace_back(input(argument));
}

void Call::add_result(nb::object result) {
  first_result_.is_valid() ? more_results_.push_back(std::move(result))
                           : void(first_result_ = std::move(result));
}

AnyBuffer Call::output(nb::handle argument) {
  if (argument.is_none()) refuse_type("this output cannot be None");
  AnyBuffer view = updated(argument, "out");
  add_result(nb::borrow(argument));
  return view;
}

AnyBuffer Call::new_output(const ArrayType& type) {
  // JAX's arrays cannot be written, so one is made of a buffer once that is.
  if (kind_ < ArrayKind::numpy || kind_ == ArrayKind::jax) {
    const DataType element = type.record ? type.record : DataType::number(type.dtype);
    AnyBuffer buffer = allocate(device(), element, type.shape, Memory::device, false, "");
    new_results_ |= std::uint64_t{1} << (first_result_.is_valid() ? more_results_.size() + 1 : 0);
    add_result(nb::cast(buffer));
    return buffer;
  }
  const bool has_model =
      model_ != nullptr && model_type_.dtype == type.dtype && model_type_.shape == type.shape;
  nb::object made = has_model ? new_tensor_like(model_) : new_array(kind_, type, device());
  AnyBuffer view = view_of(made, kind_, "out");
  add_result(std::move(made));
  return view;
}

void Call::run_erased(Erased call, const void* record) {
  if (list_ != nullptr) {
    const auto recorder = list_->lend();
    const Unlocked unlocked;
    call(record, recorder->commands);
    recorder->has_arrays |= has_imports_;
    return;
  }
  if (direct_) {
    void* const stream = place().has_streams() ? current_stream(kind_, place()) : nullptr;
    const Unlocked unlocked;
    call(record, direct_->commands());
    return direct_->run(stream);
  }
  const auto list = std::make_shared<Commands>(device().commands());
  try {
    const Unlocked unlocked;
    call(record, *list);
  } catch (...) {
    list->discard();
    throw;
  }
  const Submission submission = submit([list] { return list->submit(); });
  if (has_imports_ && place().is_cpu()) wait(submission);
}

nb::object Call::results() {
  if (!first_result_.is_valid()) return nb::none();
  const auto finished = [&](std::size_t at, nb::object& result) {
    const bool to_jax =
        kind_ == ArrayKind::jax && list_ == nullptr && (new_results_ >> at & 1) != 0;
    return to_jax ? call_helper("plait._libraries", "to_jax", nb::make_tuple(result))
                  : std::move(result);
  };
  if (more_results_.empty()) return finished(0, first_result_);
  nb::list all;
  all.append(finished(0, first_result_));
  for (std::size_t at = 0; at < more_results_.size(); ++at) {
    all.append(finished(at + 1, more_results_[at]));
  }
  return nb::tuple(all);
}

void deallocate_device(PyObject* self) {
  runners().erase(self);
  deallocate_unlocked<Device>(self);
}

CallAt::CallAt(nb::handle destination) {
  if (nb::isinstance<List>(destination)) {
    call_.emplace(nb::cast<const List&>(destination));
  } else if (nb::isinstance<Device>(destination)) {
    const Device& device = unwrap<Device>(destination.ptr());
    call_.emplace(runners().try_emplace(destination.ptr(), device).first->second);
  } else {
    refuse_type("an operation takes a Commands, or a Device to run on at once, and not " +
                class_name(destination));
  }
}

}  // namespace plait::python
