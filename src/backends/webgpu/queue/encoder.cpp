#include "backends/webgpu/queue/encoder.hpp"

#include <algorithm>
#include <bit>
#include <cstring>

#include "base/hash.hpp"
#include "base/math.hpp"

namespace plait::webgpu {
namespace {

constexpr std::uint64_t kArgumentBytes = std::uint64_t{1} << 20;
constexpr std::size_t kMaxBindGroups = 4096;
// A long list is submitted in parts, so that the device starts while the host still encodes.
constexpr std::size_t kCommandsPerSubmission = 256;

}  // namespace

Encoder::UploadBuffer::UploadBuffer(const Context& context, std::uint64_t bytes,
                                    WGPUBufferUsage usage)
    : buffer(context, bytes, usage) {}

void Encoder::UploadBuffer::send(const Context& context) {
  if (unsent.empty()) return;
  api().QueueWriteBuffer(context.queue(), buffer.handle(), sent, unsent.data(), unsent.size());
  sent += unsent.size();
  unsent.clear();
}

Encoder::Encoder(const Context& context)
    : context_(context),
      arguments_(context, kArgumentBytes, WGPUBufferUsage_Uniform),
      data_(context, kStagedBytes, WGPUBufferUsage_Storage | WGPUBufferUsage_CopySrc) {}

Range Encoder::window(const Range& range) const {
  const std::uint64_t size = range.buffer->bytes();
  const std::uint64_t most = context_.max_binding();
  if (size <= most) return {range.buffer, 0, size};
  const std::uint64_t start = std::min(range.offset, size - 1) & ~(kBindingAlignment - 1);
  return {range.buffer, start, std::min(most, size - start)};
}

Range Encoder::narrow_window(const Range& range) {
  const std::uint64_t start = range.offset & ~(kBindingAlignment - 1);
  const std::uint64_t end = round_up(range.offset + range.bytes, kBindingAlignment);
  return {range.buffer, start, std::min(end, range.buffer->bytes()) - start};
}

Encoder::Staged Encoder::append(UploadBuffer& upload, std::uint64_t bytes, std::uint64_t bound,
                                std::uint64_t alignment) {
  const std::uint64_t padded = round_up(bytes, alignment);
  if (std::max(padded, bound) > upload.room()) {
    flush();
    upload.sent = 0;
  }
  const std::size_t start = upload.unsent.size();
  upload.unsent.resize(start + padded);
  return {&upload.unsent[start], {&upload.buffer, upload.sent + start, bytes}};
}

Encoder::Staged Encoder::stage(std::uint64_t bytes) { return append(data_, bytes, bytes, 4); }

Encoder::Staged Encoder::stage_arguments(std::uint64_t bytes, std::uint64_t bound_bytes) {
  return append(arguments_, bytes, bound_bytes, context_.limits().minUniformBufferOffsetAlignment);
}

WGPUBindGroup Encoder::find_group(const hal::Digest& key) const {
  const auto found = groups_.find(key);
  return found != groups_.end() ? found->second.get() : nullptr;
}

WGPUBindGroup Encoder::add_group(const hal::Digest& key, WGPUBindGroupLayout layout,
                                 std::span<const WGPUBindGroupEntry> entries) {
  const WGPUBindGroupDescriptor descriptor = {nullptr, {}, layout, entries.size(), entries.data()};
  Handle<WGPUBindGroup> group(api_.DeviceCreateBindGroup(context_.device(), &descriptor));
  context_.check(Errc::execution_failed, "bind a command's arguments");
  if (groups_.size() == kMaxBindGroups) groups_.clear();
  return groups_.emplace(key, std::move(group)).first->second.get();
}

WGPUBindGroup Encoder::bind_group(const BufferLayout& layout, std::span<const Range> buffers) {
  const auto [count, uniform_bytes, read_only, compute] = layout.interface;
  std::array<std::uint64_t, 2 * (kMaxArguments + 1) + 1> key;  // The report is one more.
  std::size_t length = 0;
  key[length++] = std::uint64_t{read_only} << 32 | uniform_bytes | (compute ? 0 : 1);
  for (const Range& range : buffers) {
    key[length++] = range.buffer->address() + range.offset;
    key[length++] = range.bytes;
  }
  const Digest digest = digest_of(std::span(key).first(length));
  if (WGPUBindGroup found = find_group(digest)) return found;

  std::vector<WGPUBindGroupEntry> entries;
  const auto add = [&](const Range& range) {
    entries.push_back({nullptr, static_cast<std::uint32_t>(entries.size()), range.buffer->handle(),
                       range.offset, range.bytes, nullptr, nullptr});
  };
  for (const Range& range : buffers) add(range);
  if (uniform_bytes != 0) add({&arguments_.buffer, 0, uniform_bytes});
  return add_group(digest, layout.handle.get(), entries);
}

void Encoder::bind(const Pipeline& pipeline, std::span<const Range> buffers,
                   std::span<const std::byte> arguments) {
  flush_if_due();
  const Interface& interface = pipeline.interface();
  const bool uniform = interface.uniform_bytes != 0;
  std::uint32_t offset = 0;
  if (uniform) {
    const Staged staged = stage_arguments(arguments.size(), interface.uniform_bytes);
    std::memcpy(staged.host, arguments.data(), arguments.size());
    offset = static_cast<std::uint32_t>(staged.range.offset);
  }
  WGPUBindGroup group = bind_group(pipeline.layout(), buffers);

  if (!pass_) pass_.reset(api_.CommandEncoderBeginComputePass(commands(), nullptr));
  if (&pipeline != bound_pipeline_) {
    api_.ComputePassEncoderSetPipeline(pass_.get(), pipeline.handle());
    bound_pipeline_ = &pipeline;
  }
  api_.ComputePassEncoderSetBindGroup(pass_.get(), 0, group, uniform ? 1 : 0, &offset);
  ++encoded_;
}

void Encoder::bind_objects(WGPUBindGroup group) {
  api_.ComputePassEncoderSetBindGroup(pass_.get(), 1, group, 0, nullptr);
}

void Encoder::dispatch(const std::array<std::uint32_t, 3>& groups) {
  api_.ComputePassEncoderDispatchWorkgroups(pass_.get(), groups[0], groups[1], groups[2]);
}

void Encoder::dispatch_indirect(const Buffer& counts, std::uint64_t offset) {
  api_.ComputePassEncoderDispatchWorkgroupsIndirect(pass_.get(), counts.handle(), offset);
}

void Encoder::write_timestamp(WGPUQuerySet queries, std::uint32_t index) {
  if (pass_) return api_.ComputePassEncoderWriteTimestamp(pass_.get(), queries, index);
  api_.CommandEncoderWriteTimestamp(commands(), queries, index);
}

void Encoder::copy(const Range& from, const Buffer& to, std::uint64_t offset) {
  api_.CommandEncoderCopyBufferToBuffer(commands(), from.buffer->handle(), from.offset, to.handle(),
                                        offset, from.bytes);
  if (++encoded_ >= kCommandsPerSubmission) flush();
}

void Encoder::clear(const Range& range) {
  api_.CommandEncoderClearBuffer(commands(), range.buffer->handle(), range.offset, range.bytes);
  if (++encoded_ >= kCommandsPerSubmission) flush();
}

void Encoder::write(const std::byte* from, const Range& to) {
  // A queue write takes effect before every command that is not yet submitted.
  if (commands_ && to.bytes < kDirectWriteBytes) {
    const Staged staged = stage(to.bytes);
    std::memcpy(staged.host, from, to.bytes);
    return copy(staged.range, *to.buffer, to.offset);
  }
  if (commands_) flush();
  api_.QueueWriteBuffer(context_.queue(), to.buffer->handle(), to.offset, from, to.bytes);
  written_ = true;
}

void Encoder::write(std::span<const std::byte> from, const WGPUTexelCopyBufferLayout& layout,
                    const WGPUTexelCopyTextureInfo& to, const WGPUExtent3D& size) {
  if (commands_) flush();
  api_.QueueWriteTexture(context_.queue(), &to, from.data(), from.size(), &layout, &size);
  written_ = true;
}

WGPUCommandEncoder Encoder::command() {
  ++encoded_;
  return commands();
}

Handle<WGPURenderPassEncoder> Encoder::begin_pass(const WGPURenderPassDescriptor& descriptor) {
  return Handle<WGPURenderPassEncoder>(api_.CommandEncoderBeginRenderPass(command(), &descriptor));
}

const Buffer& Encoder::scratch(std::size_t slot, std::uint64_t bytes) {
  std::unique_ptr<Buffer>& buffer = scratch_[slot];
  if (buffer && buffer->bytes() >= bytes) return *buffer;
  if (buffer) flush();
  buffer.reset();
  const std::uint64_t size = bytes <= kStagedBytes ? std::bit_ceil(bytes) : bytes;
  buffer = std::make_unique<Buffer>(
      context_, round_up(size, kBindingAlignment),
      WGPUBufferUsage_Storage |
          (slot == kCounts ? WGPUBufferUsage_Indirect : WGPUBufferUsage_CopySrc));
  return *buffer;
}

WGPUCommandEncoder Encoder::commands() {
  end_pass();
  if (!commands_) commands_.reset(api_.DeviceCreateCommandEncoder(context_.device(), nullptr));
  return commands_.get();
}

void Encoder::end_pass() {
  if (!pass_) return;
  api_.ComputePassEncoderEnd(pass_.get());
  pass_.reset();
  bound_pipeline_ = nullptr;
}

void Encoder::flush() {
  arguments_.send(context_);
  data_.send(context_);
  if (!commands_ && !written_) return;
  const Handle<WGPUCommandBuffer> finished(api_.CommandEncoderFinish(commands(), nullptr));
  abandon();
  context_.check(Errc::execution_failed, "run a list");
  WGPUCommandBuffer buffer = finished.get();
  api_.QueueSubmit(context_.queue(), 1, &buffer);
  written_ = false;
}

void Encoder::flush_if_due() {
  if (encoded_ >= kCommandsPerSubmission) flush();
}

void Encoder::abandon() {
  end_pass();
  commands_.reset();
  encoded_ = 0;
}

void Encoder::trim() {
  for (std::unique_ptr<Buffer>& buffer : scratch_) {
    if (buffer && buffer->bytes() > kStagedBytes) buffer.reset();
  }
}

}  // namespace plait::webgpu
