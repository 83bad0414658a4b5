#pragma once

#include <algorithm>
#include <cstddef>
#include <filesystem>
#include <iterator>
#include <memory>
#include <memory_resource>
#include <optional>
#include <span>
#include <string_view>

#include <plait/api.hpp>
#include <plait/buffer.hpp>
#include <plait/commands.hpp>
#include <plait/compile_options.hpp>
#include <plait/device_info.hpp>
#include <plait/event.hpp>
#include <plait/feature.hpp>
#include <plait/kernel.hpp>
#include <plait/memory.hpp>
#include <plait/mlp.hpp>
#include <plait/stream.hpp>
#include <plait/texture.hpp>

namespace plait {
namespace detail {
class DeviceState;
}
class BottomLevel;
struct BottomLevelDesc;
struct RayPipelineDesc;
class RenderPipeline;
struct RenderPipelineDesc;
class Surface;
struct SurfaceDesc;
class TopLevel;
struct TopLevelDesc;

/// A counted handle, safe to use from any thread. Each open() makes a device of its own.
class PLAIT_API Device {
 public:
  /// "auto" (PLAIT_DEVICE, else the best), "vulkan" or "vulkan:1". A named one never falls back.
  /// Throws backend_not_compiled if this build lacks the back end, backend_unavailable if the
  /// machine cannot run it, no_device for an ordinal past the last, and invalid_argument for an
  /// unknown name or a malformed environment variable.
  static Device open(std::string_view id = "auto", DeviceOptions options = {});
  static Device shared();  ///< The process-wide one, opened as "auto".

  const DeviceInfo& info() const;
  bool supports(Feature feature) const;
  void check() const;  ///< Throws device_lost, once lost and ever after.
  explicit operator bool() const { return state_ != nullptr; }
  friend bool operator==(const Device&, const Device&) = default;

  template <class T>
  Buffer<T> buffer(std::size_t count, BufferOptions options = {}) const {
    return Buffer<T>(allocate(dtype_of<T>(), sizeof(T), count, options));
  }
  AnyBuffer buffer(DType dtype, Shape shape, BufferOptions options = {}) const;
  template <class Range>
  auto buffer_from(const Range& data, BufferOptions options = {}) const
      -> Buffer<typename Range::value_type> {
    using T = typename Range::value_type;
    options.zeroed = false;
    const auto count = static_cast<std::size_t>(std::distance(data.begin(), data.end()));
    Buffer<T> result = buffer<T>(count, options);
    if constexpr (std::contiguous_iterator<decltype(data.begin())>) {
      result.write({std::to_address(data.begin()), count});
    } else {
      const auto packed = std::make_unique<T[]>(count);
      std::copy(data.begin(), data.end(), packed.get());
      result.write({packed.get(), count});
    }
    return result;
  }
  /// Read-only. In place where the device can do that, else uploaded once. Without a count it takes
  /// the rest of the file. The file must not change while the buffer lives. The CPU uses the pages
  /// in place if `byte_offset` is aligned for T.
  template <class T>
  Buffer<T> map_file(const std::filesystem::path& path, std::size_t byte_offset = 0,
                     std::optional<std::size_t> count = {}) const {
    return Buffer<T>(map_elements(path, dtype_of<T>(), sizeof(T), byte_offset, count));
  }
  /// Memory that someone else allocated. Overlapping imports are tracked as one. `owner` is dropped
  /// once no handle and no work needs the memory. Anything but unified_memory() needs
  /// Feature::native_interop.
  AnyBuffer import(void* native, DType dtype, Shape shape, std::shared_ptr<void> owner = {}) const;
  template <class T>
  Buffer<T> import(T* native, std::size_t count, std::shared_ptr<void> owner = {}) const {
    return import(native, DType::opaque, {count, sizeof(T)}, std::move(owner))
        .template reinterpret<T>()
        .reshape({count});
  }
  /// The same, but writing through the result or its views is read_only.
  AnyBuffer import_read_only(const void* native, DType dtype, Shape shape,
                             std::shared_ptr<void> owner = {}) const;
  /// Host memory that kernels reach through import. Access through its pointers is not checked. It
  /// lasts while the device or one of its allocations does. A device that cannot share memory
  /// copies it in and out around each list that uses it.
  std::pmr::memory_resource* unified_memory() const;

  // These need Feature::raster.
  Texture texture(const TextureDesc& desc) const;  ///< Zeroed.
  Sampler sampler(const SamplerDesc& desc = {}) const;
  /// Throws invalid_argument, naming it, for a shader input that nothing provides.
  RenderPipeline render_pipeline(const RenderPipelineDesc& desc) const;
  Surface surface(const SurfaceDesc& desc) const;  ///< Throws surface_lost if there is no window.
  FormatSupport format_support(Format format) const;  ///< Without the feature, none.

  // See <plait/rays.hpp>.
  BottomLevel bottom_level(const BottomLevelDesc& desc) const;
  TopLevel top_level(const TopLevelDesc& desc) const;
  Kernel ray_pipeline(const RayPipelineDesc& desc) const;

  /// A dense layer that computes weights * x + biases. `weights` has a row of `inputs` numbers for
  /// each output. Both are copied, in the layout that suits this device.
  MlpLayer upload_mlp(std::span<const float> weights, std::span<const float> biases,
                      std::size_t inputs, std::size_t outputs) const;
  MlpLayer upload_mlp(std::span<const f16> weights, std::span<const f16> biases, std::size_t inputs,
                      std::size_t outputs) const;
  /// Reads two views of f16 or of f32, and so waits for the work that writes them.
  MlpLayer upload_mlp(const AnyBuffer& weights, const AnyBuffer& biases, std::size_t inputs,
                      std::size_t outputs) const;

  MemoryStats memory() const;
  void reset_peak_memory() const;
  /// Later allocations past it throw out_of_memory; buffers that exist are not affected.
  void set_memory_limit(std::size_t bytes) const;
  void set_cache_limit(std::size_t bytes) const;
  void trim() const;  ///< Gives cached memory back to the system, as its work finishes.

  /// A Slang source file or a compiled bundle. A source is UTF-8, with any suffix. `[numthreads]`
  /// alone marks a kernel. If a source marks no entry point, any function can be asked for by name,
  /// and has groups of one thread.
  ///
  /// A bundle that is damaged is io, one that needs a later release is unsupported, and one without
  /// code for this device is backend_not_compiled.
  Library load(const std::filesystem::path& path, const CompileOptions& options = {}) const;
  Library load(std::span<const std::byte> bundle) const;  ///< Copies what it needs of `bundle`.
  /// Imports and includes are searched for from the working directory.
  Library compile(std::string_view slang_source, const CompileOptions& options = {}) const;
  /// Throws backend_not_compiled if `desc` has no code for this device, compile_failed for code
  /// that is damaged, invalid_argument for code that disagrees with the declaration, and
  /// unsupported for code past the device's limits.
  Kernel kernel(const KernelDesc& desc) const;

  Commands commands() const;
  Stream stream() const;
  /// Borrows a CUstream of the primary context. A list is on that stream when submit returns, so
  /// one that would have to wait for an event, a commit or a host step is unsupported.
  Stream stream(void* native) const;
  Stream default_stream() const;  ///< The same timeline on every call.
  Event event() const;
  /// Waits for everything submitted so far, and throws an error that nobody has seen yet.
  void synchronize() const;

 private:
  friend struct detail::Internal;
  AnyBuffer allocate(DType dtype, std::size_t element_bytes, std::size_t count,
                     const BufferOptions& options) const;
  AnyBuffer map_elements(const std::filesystem::path& path, DType dtype, std::size_t element_bytes,
                         std::size_t byte_offset, std::optional<std::size_t> count) const;

  std::shared_ptr<detail::DeviceState> state_;
};

}  // namespace plait
