// A buffer as another library's tensor.
#include <fmt/format.h>

#include <algorithm>
#include <cstdio>
#include <memory>
#include <string>
#include <type_traits>

#include "convert.hpp"
#include "dlpack.hpp"
#include "hand_over.hpp"
#include "sharers.hpp"

namespace plait::python::dlpack {
namespace {

constexpr std::int64_t kNoOrder = -1;

[[noreturn]] void refuse_export(const std::string& why) {
  throw nb::buffer_error(("__dlpack__: " + why).c_str());
}

// What a consumer holds. It may let go on any thread, with the GIL or without.
class Export {
 public:
  explicit Export(const AnyBuffer& buffer)
      : buffer_(buffer), shape_(buffer.shape()), strides_(buffer.strides()) {}
  Export(const Export&) = delete;
  Export& operator=(const Export&) = delete;

  // A consumer lets go while its kernels are still queued, and the allocator would hand the memory
  // to a new owner at once.
  ~Export() {
    if (!sharer_ || sharer_->streams.empty() || Py_IsInitialized() == 0) return;
    // Submitting may wait for host steps, and nothing says whether this thread has the GIL.
    const nb::gil_scoped_acquire locked;
    if (!locked) return;
    const Unlocked unlocked;
    try {
      take_back(buffer_.device(), {use_by_others(buffer_)}, sharer_->streams.front());
    } catch (const std::exception& error) {
      const auto* own = dynamic_cast<const Error*>(&error);
      if (own != nullptr && own->code() == Errc::device_lost) return;
      std::fprintf(stderr, "plait: while taking back an exported buffer: %s\n", error.what());
    }
  }

  void order(void* stream) {
    if (buffer_.size() == 0) return;
    hand_over(buffer_.device(), {use_by_others(buffer_)}, stream);
    sharer_ = consumer(buffer_.device(), stream);
    plait::share(buffer_, sharer_);
  }

  DLTensor describe(DLDataType type) {
    const auto [device_type, ordinal] = place_of(buffer_.device());
    const bool scalar = shape_.size() == 0;
    return {.data = buffer_.size() != 0 ? buffer_.native() : nullptr,
            .device = {static_cast<DLDeviceType>(device_type), static_cast<std::int32_t>(ordinal)},
            .ndim = static_cast<std::int32_t>(shape_.size()),
            .dtype = type,
            .shape = scalar ? nullptr : &shape_[0],
            .strides = scalar ? nullptr : &strides_[0],
            .byte_offset = 0};
  }

 private:
  AnyBuffer buffer_;
  Shape shape_, strides_;
  std::shared_ptr<const Sharer> sharer_;
};

template <class Managed>
nb::object make_capsule(std::unique_ptr<Export> exported, const DLTensor& tensor,
                        std::uint64_t flags) {
  using Name = CapsuleName<Managed>;
  auto managed = std::make_unique<Managed>();
  managed->dl_tensor = tensor;
  managed->deleter = [](Managed* own) {
    delete static_cast<Export*>(own->manager_ctx);
    delete own;
  };
  if constexpr (std::is_same_v<Managed, DLManagedTensorVersioned>) {
    managed->version = {DLPACK_MAJOR_VERSION, DLPACK_MINOR_VERSION};
    managed->flags = flags;
  }
  PyObject* capsule = PyCapsule_New(managed.get(), Name::kFresh, [](PyObject* own) {
    if (PyCapsule_IsValid(own, Name::kFresh) == 0) return;  // A consumer has renamed it.
    auto* unused = static_cast<Managed*>(PyCapsule_GetPointer(own, Name::kFresh));
    unused->deleter(unused);
  });
  if (capsule == nullptr) throw nb::python_error();
  managed.release()->manager_ctx = exported.release();
  return nb::steal(capsule);
}

AnyBuffer dense_copy(const AnyBuffer& from, const Device& device) {
  const Unlocked unlocked;
  AnyBuffer to = device.buffer(from.dtype(), from.shape(), {.zeroed = false});
  Commands list = from.device().commands();
  list.copy(from, to);
  track(list.submit());
  return to;
}

}  // namespace

nb::object export_buffer(const AnyBuffer& buffer, std::optional<std::int64_t> stream,
                         std::optional<Pair> max_version, std::optional<Pair> dl_device,
                         std::optional<bool> copy) {
  Device device = buffer.device();
  const auto type = describe_type(buffer.dtype());
  if (!type) refuse_export("DLPack has no type for opaque elements; reinterpret them");
  if (dl_device && *dl_device != place_of(device)) {
    if (*dl_device != Pair(kDLCPU, 0) || copy == false) {
      refuse_export(
          fmt::format("the buffer is on {}, and DLPack's device ({}, {}) is asked for; {}",
                      device.info().id, dl_device->first, dl_device->second,
                      copy == false ? "that takes a copy" : "Plait copies only to the CPU"));
    }
    device = Device::open("cpu");
    stream = {};
    copy = true;
  }
  if (!can_share(device)) {
    refuse_export(fmt::format(
        "device {} shares no memory with other libraries; numpy() makes a copy", device.info().id));
  }
  const bool versioned = max_version && max_version->first >= DLPACK_MAJOR_VERSION;
  const bool read_only = buffer.read_only() && copy != true;
  if (read_only && !versioned && !is_from_jax(buffer)) {
    refuse_export(
        "the buffer is read-only, which a consumer from before DLPack 1.0 cannot be told");
  }
  // Consumers such as PyTorch and CuPy ignore the flag, and the memory may be protected.
  if (read_only && copy == false) {
    refuse_export("the buffer is read-only, and goes out only as a copy");
  }
  if (read_only) copy = true;
  if (copy != true && std::ranges::any_of(buffer.strides(), [](auto step) { return step < 0; }) &&
      nb::cast<bool>(call_helper("plait._libraries", "caller_is_torch", nb::tuple()))) {
    refuse_export(
        "the view has a negative stride, on which PyTorch ends the process; pass copy=True");
  }
  const bool ordered = stream != kNoOrder;
  void* native = ordered ? stream_numbered(device, stream, "__dlpack__") : nullptr;

  auto exported = std::make_unique<Export>(copy == true ? dense_copy(buffer, device) : buffer);
  const DLTensor tensor = exported->describe(*type);
  // A consumer that asks for no order has no way to wait for a copy.
  if (ordered || copy == true) exported->order(native);
  const std::uint64_t flags = (read_only ? DLPACK_FLAG_BITMASK_READ_ONLY : 0) |
                              (copy == true ? DLPACK_FLAG_BITMASK_IS_COPIED : 0);
  return versioned ? make_capsule<DLManagedTensorVersioned>(std::move(exported), tensor, flags)
                   : make_capsule<DLManagedTensor>(std::move(exported), tensor, flags);
}

}  // namespace plait::python::dlpack
