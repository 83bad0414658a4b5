// Encodes WebGPU commands, and hands them to the queue whenever it suits. wgpu places the barriers:
// commands take effect in the order of these calls. Not thread-safe.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <unordered_map>
#include <vector>

#include "backends/webgpu/driver/context.hpp"
#include "backends/webgpu/driver/pipeline.hpp"
#include "os/page.hpp"

namespace plait::webgpu {

class Encoder {
 public:
  /// The most bytes that stage() takes.
  static constexpr std::uint64_t kStagedBytes = std::uint64_t{4} << 20;
  /// A write of at least this size is not staged, although that forces an early submission.
  static constexpr std::uint64_t kDirectWriteBytes = std::uint64_t{256} << 10;

  explicit Encoder(const Context& context);

  const Context& context() const { return context_; }

  /// What to bind so as to reach `range`: the whole buffer if possible, so that one bind group
  /// serves every view of it. The range may be empty, and has at most max_binding_bytes.
  Range window(const Range& range) const;

  /// The least that can be bound so as to reach `range`, which is not empty.
  static Range narrow_window(const Range& range);

  /// A range to bind for a parameter that the shader will not touch. In a browser those of two
  /// bindings do not overlap.
  Range placeholder(std::size_t binding = 0) const {
    if constexpr (kInBrowser) return {&data_.buffer, binding * kBindingAlignment, 16};
    return {&data_.buffer, 0, 4};
  }

  /// Prepares the next dispatch. `arguments` is all that the shader will read of its uniform.
  void bind(const Pipeline& pipeline, std::span<const Range> buffers,
            std::span<const std::byte> arguments);
  void bind_objects(WGPUBindGroup group);  ///< Call it after bind().
  void dispatch(const std::array<std::uint32_t, 3>& groups);
  void dispatch_indirect(const Buffer& counts, std::uint64_t offset);
  void end_pass();  ///< Ends the compute pass, if one is open.
  void write_timestamp(WGPUQuerySet queries, std::uint32_t index);  ///< It ends no pass.

  // Offsets and sizes of these three are multiples of 4.
  void copy(const Range& from, const Buffer& to, std::uint64_t offset);  ///< Between two buffers.
  void clear(const Range& range);
  void write(const std::byte* from, const Range& to);

  void write(std::span<const std::byte> from, const WGPUTexelCopyBufferLayout& layout,
             const WGPUTexelCopyTextureInfo& to, const WGPUExtent3D& size);
  /// The native encoder, for one command that has no function here.
  WGPUCommandEncoder command();
  /// Until it is ended, nothing else may be encoded or submitted.
  Handle<WGPURenderPassEncoder> begin_pass(const WGPURenderPassDescriptor& descriptor);

  // A bind group that these three return is valid until the next one is added.
  WGPUBindGroup bind_group(const BufferLayout& layout, std::span<const Range> buffers);
  WGPUBindGroup find_group(const hal::Digest& key) const;  ///< Null if there is none.
  WGPUBindGroup add_group(const hal::Digest& key, WGPUBindGroupLayout layout,
                          std::span<const WGPUBindGroupEntry> entries);

  struct Staged {
    std::byte* host;  ///< To be filled before any other call.
    Range range;      ///< Where commands find those bytes, until the next stage() or write().
  };
  Staged stage(std::uint64_t bytes);
  /// As stage(), for a uniform that will be bound with `bound_bytes`. It submits if there is no
  /// room.
  Staged stage_arguments(std::uint64_t bytes, std::uint64_t bound_bytes);
  bool has_room(std::uint64_t bound_bytes) const {
    return bound_bytes + kBindingAlignment <= arguments_.room();
  }

  /// The scratch buffer numbered `slot`, with at least `bytes`. It lasts until that slot is next
  /// asked for. kCounts is the only one that can hold indirect counts.
  const Buffer& scratch(std::size_t slot, std::uint64_t bytes);
  static constexpr std::size_t kGathered = kMaxArguments;
  static constexpr std::size_t kTexels = kMaxArguments + 1;
  static constexpr std::size_t kWritten = kMaxArguments + 2;
  static constexpr std::size_t kCounts = kMaxArguments + 3;
  static constexpr std::size_t kInputs = kMaxArguments + 4;  ///< And one more for each parameter.

  /// Submits what is encoded. Throws execution_failed if WebGPU refuses it.
  void flush();
  void flush_if_due();  ///< Submits if enough is encoded to keep the device busy.
  /// Drops what is encoded and not yet submitted.
  void abandon();
  /// Frees large scratch buffers. Nothing may be encoded.
  void trim();

 private:
  // Collects host data that commands will read. The data is sent ahead of them in one queue write.
  // The buffer is reused from the front only after they are submitted.
  struct UploadBuffer {
    UploadBuffer(const Context& context, std::uint64_t bytes, WGPUBufferUsage usage);
    void send(const Context& context);
    std::uint64_t room() const { return buffer.bytes() - sent - unsent.size(); }

    Buffer buffer;
    std::vector<std::byte> unsent;  // These bytes go after the first `sent` bytes.
    std::uint64_t sent = 0;
  };

  // Reserves `bytes`, at a place where a binding of `bound` bytes fits into the buffer.
  Staged append(UploadBuffer& upload, std::uint64_t bytes, std::uint64_t bound,
                std::uint64_t alignment);
  WGPUCommandEncoder commands();

  const Api& api_ = api();
  const Context& context_;
  UploadBuffer arguments_;
  UploadBuffer
      data_;  // Separate, since a dispatch cannot use one buffer both as a uniform and as storage.
  std::array<std::unique_ptr<Buffer>, kInputs + (kInBrowser ? kMaxArguments : 0)> scratch_;
  std::unordered_map<hal::Digest, Handle<WGPUBindGroup>, hal::Digest::Hash> groups_;

  Handle<WGPUCommandEncoder> commands_;
  Handle<WGPUComputePassEncoder> pass_;
  const Pipeline* bound_pipeline_ = nullptr;
  std::size_t encoded_ = 0;
  bool written_ = false;  // The queue has writes that only a submission starts.
};

}  // namespace plait::webgpu
