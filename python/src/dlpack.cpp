#include "dlpack.hpp"

#include <array>
#include <string>
#include <vector>

#include "hand_over.hpp"

namespace plait::python {
namespace dlpack {
namespace {

constexpr std::array<std::pair<DType, DLDataTypeCode>, 13> kTypeCodes = {{
    {DType::boolean, kDLBool},
    {DType::i8, kDLInt},
    {DType::i16, kDLInt},
    {DType::i32, kDLInt},
    {DType::i64, kDLInt},
    {DType::u8, kDLUInt},
    {DType::u16, kDLUInt},
    {DType::u32, kDLUInt},
    {DType::u64, kDLUInt},
    {DType::f16, kDLFloat},
    {DType::f32, kDLFloat},
    {DType::f64, kDLFloat},
    {DType::bf16, kDLBfloat},
}};

struct Loan {
  Device device;
  std::vector<Use> uses;
  void* stream = nullptr;
};

Loan lend(const Device& device, const nb::args& buffers, std::optional<std::int64_t> stream) {
  if (!can_share(device)) {
    throw Error(Errc::unsupported,
                "lend: device " + device.info().id + " shares no memory with other libraries");
  }
  Loan loan = {device, {}, stream_numbered(device, stream, "lend")};
  for (const nb::handle buffer : buffers) {
    if (!nb::isinstance<AnyBuffer>(buffer)) {
      throw nb::type_error("lend takes Plait's buffers; get one of a tensor with from_dlpack");
    }
    loan.uses.push_back(use_by_others(nb::cast<const AnyBuffer&>(buffer)));
  }
  hand_over(device, loan.uses, loan.stream);
  return loan;
}

}  // namespace

std::optional<DLDataType> describe_type(DType dtype) {
  for (const auto& [own, code] : kTypeCodes) {
    if (own != dtype) continue;
    return DLDataType{static_cast<std::uint8_t>(code), static_cast<std::uint8_t>(8 * size_of(own)),
                      1};
  }
  return {};
}

std::optional<DType> type_described(DLDataType type) {
  for (const auto& [own, code] : kTypeCodes) {
    if (type.code == code && type.bits == 8 * size_of(own) && type.lanes == 1) return own;
  }
  return {};
}

Pair place_of(const Device& device) {
  const DeviceInfo& info = device.info();
  const std::int64_t ordinal = std::stoll(info.id.substr(info.id.rfind(':') + 1));
  if (info.backend == "cpu") return {kDLCPU, 0};
  if (info.backend == "cuda") return {kDLCUDA, ordinal};
  if (info.backend == "rocm") return {kDLROCM, ordinal};
  if (info.backend == "vulkan") return {kDLVulkan, ordinal};
  return {info.backend == "webgpu" ? kDLWebGPU : kDLExtDev, ordinal};
}

bool can_share(const Device& device) {
  return has_streams(device) || device.info().backend == "cpu";
}

}  // namespace dlpack

void bind_dlpack(nb::class_<Device>& device, nb::class_<AnyBuffer>& buffer) {
  using dlpack::Loan;

  nb::class_<Loan>(nb::module_::import_("plait._core"), "Loan",
                   "What Device.lend returns. The end of its `with` block takes the buffers back.")
      .def("__enter__", [](const Loan& /*loan*/) {})
      .def(
          "__exit__",
          [](const Loan& loan, const nb::args& /*exception*/) {
            const Unlocked unlocked;
            take_back(loan.device, loan.uses, loan.stream);
          },
          nb::sig("def __exit__(self, *exception: object) -> None"));

  device.def("from_dlpack", &dlpack::import_tensor, "tensor"_a,
             "A buffer on the memory of any array that has __dlpack__, without a copy.\n\n"
             "Work on it takes turns with the array's library. The array's memory\n"
             "is kept for as long as a handle or any work needs it.");
  device.def("lend", &dlpack::lend, "buffers"_a, "stream"_a = nb::none(),
             nb::sig("def lend(self, *buffers: Buffer, stream: int | None = None) -> Loan"),
             "Gives another library its turn at these buffers, after a submit with `overlap`.\n\n"
             "Its GPU stream (by default the legacy one), or on the CPU this thread, waits for\n"
             "the work submitted on them so far. After a `with` block, later work on them waits\n"
             "for all that the block put on the stream.");

  buffer.def("__dlpack__", &dlpack::export_buffer, nb::kw_only(), "stream"_a = nb::none(),
             "max_version"_a = nb::none(), "dl_device"_a = nb::none(), "copy"_a = nb::none(),
             nb::sig("def __dlpack__(self, *, stream: int | None = None, "
                     "max_version: tuple[int, int] | None = None, "
                     "dl_device: tuple[int, int] | None = None, copy: bool | None = None) "
                     "-> typing.Any"),
             "A DLPack capsule of this view. The consumer's stream, or on the CPU this thread,\n"
             "waits for the work submitted on it so far.");
  buffer.def(
      "__dlpack_device__", [](const AnyBuffer& own) { return dlpack::place_of(own.device()); },
      "DLPack's device type and ordinal.");
  buffer.def_prop_ro("read_only", &AnyBuffer::read_only,
                     "Whether it is a view of a mapped file, or of a read-only array.");
}

}  // namespace plait::python
