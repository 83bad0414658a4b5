// Another library's tensor as a buffer.
#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <map>
#include <memory>
#include <string>
#include <type_traits>

#include "dlpack.hpp"
#include "elements.hpp"
#include "hand_over.hpp"
#include "sharers.hpp"

namespace plait::python::dlpack {
namespace {

template <class... Args>
[[noreturn]] void refuse_import(Errc code, fmt::format_string<Args...> why, Args&&... args) {
  throw Error(code, "from_dlpack: " + fmt::format(why, std::forward<Args>(args)...));
}

bool is_pinned(Pair place) { return place.first == kDLCUDAHost || place.first == kDLROCMHost; }

void check_place(const Device& device, Pair place) {
  const auto [type, ordinal] = place;
  const Pair own = place_of(device);
  if (place == own || is_pinned(place) || (type == kDLCUDAManaged && own.first == kDLCUDA)) return;
  const bool on_gpu = type == kDLCUDA || type == kDLCUDAManaged || type == kDLROCM;
  if (!on_gpu && type != kDLCPU) {
    refuse_import(Errc::unsupported,
                  "the tensor is on DLPack's device type {}, not the CPU, CUDA or ROCm", type);
  }
  refuse_import(
      Errc::wrong_device, "the tensor is on {}, but the device is {}; {}",
      on_gpu ? fmt::format("{}:{}", type == kDLROCM ? "rocm" : "cuda", ordinal) : "the CPU",
      device.info().id,
      on_gpu ? "open that one, or move the tensor" : "buffer_from makes a copy there");
}

nb::object ask_for_capsule(nb::handle tensor, const Stream& stream) {
  const nb::object method = tensor.attr("__dlpack__");
  const nb::dict keywords;
  keywords["stream"] =
      stream ? nb::cast(std::bit_cast<std::uintptr_t>(stream.native())) : nb::none();
  keywords["max_version"] = nb::make_tuple(DLPACK_MAJOR_VERSION, DLPACK_MINOR_VERSION);
  try {
    return invoke(method, nb::tuple(), keywords);
  } catch (const nb::python_error& error) {
    if (!error.matches(PyExc_TypeError)) throw;
  }
  nb::del(keywords["max_version"]);  // Producers from before DLPack 1.0 know no versions.
  return invoke(method, nb::tuple(), keywords);
}

struct Consumed {
  const DLTensor* tensor;
  bool read_only;
  std::shared_ptr<void> owner;
};

template <class Managed>
std::optional<Consumed> consume(nb::handle capsule) {
  using Name = CapsuleName<Managed>;
  if (PyCapsule_IsValid(capsule.ptr(), Name::kFresh) == 0) return {};
  auto* managed = static_cast<Managed*>(PyCapsule_GetPointer(capsule.ptr(), Name::kFresh));
  bool read_only = false;
  if constexpr (std::is_same_v<Managed, DLManagedTensorVersioned>) {
    if (managed->version.major != DLPACK_MAJOR_VERSION) {
      refuse_import(Errc::unsupported, "the tensor is of DLPack {}, and Plait knows version {}",
                    managed->version.major, DLPACK_MAJOR_VERSION);
    }
    read_only = (managed->flags & DLPACK_FLAG_BITMASK_READ_ONLY) != 0;
  }
  // As a Python object, so that the deleter runs neither on Plait's threads nor after Python.
  nb::capsule owner(managed, [](void* pointer) noexcept {
    const nb::error_scope pending_error;
    if (auto* own = static_cast<Managed*>(pointer); own->deleter != nullptr) own->deleter(own);
  });
  PyCapsule_SetName(capsule.ptr(), Name::kUsed);
  return Consumed{&managed->dl_tensor, read_only, share(std::move(owner))};
}

ForeignArray described_or_refused(const DLTensor& tensor) {
  if (ForeignArray array; describe(tensor, array)) return array;
  if (!type_described(tensor.dtype)) {
    refuse_import(Errc::unsupported,
                  "Plait has no type for DLPack's code {} with {} bits and {} lanes",
                  tensor.dtype.code, tensor.dtype.bits, tensor.dtype.lanes);
  }
  refuse_import(Errc::invalid_argument, "the tensor has {} axes, and the limit is {}", tensor.ndim,
                kMaxRank);
}

// The owners of JAX's arrays, by the lowest address of each. Guarded by the GIL.
class JaxArrays {
 public:
  static JaxArrays& all() {
    static auto& arrays = *new JaxArrays;
    return arrays;
  }

  void add(const AnyBuffer& view, const std::shared_ptr<void>& owner) {
    if (owners_.size() >= next_sweep_) {
      std::erase_if(owners_, [](const auto& entry) { return entry.second.expired(); });
      next_sweep_ = 2 * owners_.size() + 64;
    }
    owners_.emplace(start_of(view), owner);
  }
  bool has(const AnyBuffer& view) const {
    const auto [first, last] = owners_.equal_range(start_of(view));
    return std::any_of(first, last, [](const auto& entry) { return !entry.second.expired(); });
  }

 private:
  static std::intptr_t start_of(const AnyBuffer& view) {
    return std::bit_cast<std::intptr_t>(view.native()) -
           view.offset() * static_cast<std::intptr_t>(view.element_bytes());
  }

  std::multimap<std::intptr_t, std::weak_ptr<void>> owners_;
  std::size_t next_sweep_ = 0;
};

}  // namespace

bool describe(const DLTensor& tensor, ForeignArray& array) {
  const auto dtype = type_described(tensor.dtype);
  if (!dtype || tensor.ndim < 0 || tensor.ndim > static_cast<int>(kMaxRank)) return false;
  const auto rank = static_cast<std::size_t>(tensor.ndim);
  array.first =
      std::bit_cast<void*>(std::bit_cast<std::uintptr_t>(tensor.data) + tensor.byte_offset);
  array.dtype = *dtype;
  array.shape = std::span<const std::int64_t>(tensor.shape, rank);
  array.strides = std::span<const std::int64_t>(
      tensor.strides != nullptr ? tensor.strides : tensor.shape, rank);
  std::uint64_t stride = 1;  // A shape that makes it wrap is refused later.
  for (std::size_t axis = rank; tensor.strides == nullptr && axis-- > 0;) {
    array.strides[axis] = static_cast<std::int64_t>(stride);
    stride *= static_cast<std::uint64_t>(array.shape[axis]);
  }
  return true;
}

// It is a view of the range from its lowest element to its highest.
AnyBuffer import_array(const Device& device, const ForeignArray& array,
                       const std::shared_ptr<void>& owner) {
  constexpr double kMostElements = 0x1p52;
  const bool has_elements =
      std::ranges::all_of(array.shape, [](auto extent) { return extent > 0; });
  std::int64_t elements = 1, first = 0;
  for (std::size_t axis = 0; has_elements && axis < array.shape.size(); ++axis) {
    const std::int64_t steps = array.shape[axis] - 1, stride = array.strides[axis];
    if (std::abs(static_cast<double>(stride) * static_cast<double>(steps)) > kMostElements) {
      refuse_import(Errc::invalid_argument, "shape {} with strides {} is larger than any memory",
                    to_string(array.shape), to_string(array.strides));
    }
    elements += std::abs(stride * steps);
    first -= std::min<std::int64_t>(stride * steps, 0);
  }
  const DataType element = array.record ? array.record : DataType::number(array.dtype);
  auto* lowest = std::bit_cast<void*>(std::bit_cast<std::uintptr_t>(array.first) -
                                      static_cast<std::uintptr_t>(first) * element.size());
  const AnyBuffer range = make_buffer(
      element, has_elements ? Shape{elements} : array.shape, [&](DType dtype, const Shape& shape) {
        return array.read_only ? device.import_read_only(lowest, dtype, shape, owner)
                               : device.import(lowest, dtype, shape, owner);
      });
  return has_elements ? range.view(array.shape, array.strides, first) : range;
}

bool is_from_jax(const AnyBuffer& buffer) { return JaxArrays::all().has(buffer); }

AnyBuffer import_tensor(const Device& device, nb::handle tensor) {
  if (nb::isinstance<AnyBuffer>(tensor)) {
    const auto& buffer = nb::cast<const AnyBuffer&>(tensor);
    if (buffer.device() == device) return buffer;
    refuse_import(Errc::wrong_device,
                  "the buffer is of another device ({}); only copy crosses devices",
                  buffer.device().info().id);
  }
  if (!nb::hasattr(tensor, "__dlpack__") || !nb::hasattr(tensor, "__dlpack_device__")) {
    throw nb::type_error(
        fmt::format(
            "from_dlpack takes an array that has __dlpack__ and __dlpack_device__, not a {}",
            nb::inst_name(tensor).c_str())
            .c_str());
  }
  if (!can_share(device)) {
    refuse_import(Errc::unsupported,
                  "device {} shares no memory with other libraries; buffer_from makes a copy",
                  device.info().id);
  }
  const nb::object answer = invoke(tensor.attr("__dlpack_device__"), nb::tuple());
  const Pair place = {nb::cast<std::int64_t>(nb::int_(static_cast<nb::handle>(answer[0]))),
                      nb::cast<std::int64_t>(nb::int_(static_cast<nb::handle>(answer[1])))};
  check_place(device, place);
  const auto library =
      nb::cast<std::string>(call_helper("plait._libraries", "library_of", nb::make_tuple(tensor)));

  // A stream for each tensor, so that none waits for another's producer.
  const Stream stream = has_streams(device) && !is_pinned(place) ? device.stream() : Stream();
  const nb::object capsule = ask_for_capsule(tensor, stream);
  auto consumed = consume<DLManagedTensorVersioned>(capsule);
  if (!consumed) consumed = consume<DLManagedTensor>(capsule);
  if (!consumed) {
    refuse_import(Errc::invalid_argument,
                  "__dlpack__ returned {}, which is no unused DLPack capsule",
                  nb::repr(capsule).c_str());
  }
  // PyTorch announces pinned memory as such, and then describes it as the CPU's.
  if (const DLDevice real = consumed->tensor->device;
      !is_pinned(place) || real.device_type != kDLCPU) {
    check_place(device, {real.device_type, real.device_id});
  }

  ForeignArray array = described_or_refused(*consumed->tensor);
  // JAX never changes an array, and relies on nobody else doing so.
  const bool immutable = library == "jax";
  const auto sharer = immutable ? nullptr : producer(device, library, is_pinned(place));
  const auto owner = owner_with(consumed->owner, sharer);
  AnyBuffer buffer;
  {
    const Unlocked unlocked;
    buffer = import_array(device, array, owner);
    // The producer may be writing even what Plait may not.
    if (stream && buffer.size() != 0) take_from(stream, use_by_others(buffer));
    array.read_only = consumed->read_only || immutable;
    if (array.read_only) buffer = import_array(device, array, owner);
    if (sharer) plait::share(buffer, sharer);
  }
  if (immutable) JaxArrays::all().add(buffer, owner);
  return buffer;
}

}  // namespace plait::python::dlpack
