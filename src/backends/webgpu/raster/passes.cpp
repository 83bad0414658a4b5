#include "backends/webgpu/raster/passes.hpp"

#include <algorithm>
#include <cstring>
#include <map>
#include <set>

#include "backends/webgpu/kernels/merging.hpp"
#include "backends/webgpu/raster/render_pipeline.hpp"
#include "backends/webgpu/textures/textures.hpp"
#include "base/error.hpp"
#include "base/math.hpp"

namespace plait::webgpu {
namespace {

using Bindings = std::span<const hal::Binding>;
using Draws = std::span<const hal::DrawCall>;

const RenderPipeline& pipeline_of(const hal::DrawCall& draw) {
  return static_cast<const RenderPipeline&>(*draw.pipeline);
}

std::size_t geometry_count(const hal::DrawCall& draw) {
  return pipeline_of(draw).vertex_buffers() + (draw.index_bytes != 0 ? 1 : 0) + draw.indirect;
}

bool is_single(const hal::DrawCall& draw) {
  return draw.indirect == 0 && draw.instances == 1 && draw.first_instance == 0;
}

// The copies that a pass writes in place of buffers that it also reads.
class WriteCopies {
 public:
  WriteCopies(Encoder& encoder, Draws draws, Bindings bindings) : encoder_(encoder) {
    const auto writes = [](const hal::DrawCall& draw) {
      return pipeline_of(draw).writes_buffers();
    };
    if (std::none_of(draws.begin(), draws.end(), writes)) return;
    std::set<const Buffer*> read;
    for (const hal::DrawCall& draw : draws) {
      for (const hal::Binding& binding : bindings.subspan(draw.geometry, geometry_count(draw))) {
        note(binding, read);
      }
      for (const auto& slot : pipeline_of(draw).buffers()) {
        if (slot.binding != BufferSlot::kReport)
          note(bindings[draw.arguments + slot.binding], read);
      }
    }
    std::erase_if(written_ranges_,
                  [&](const auto& written_range) { return !read.contains(written_range.first); });
    std::uint64_t bytes = kBindingAlignment;  // The start stands for empty buffers.
    for (auto& [home, written_range] : written_ranges_) {
      written_range.place = bytes;
      bytes += written_range.end - written_range.start;
    }
    copy_ = &encoder.scratch(Encoder::kWritten, bytes);
    for (const auto& [home, written_range] : written_ranges_) {
      encoder.copy({home, written_range.start, written_range.end - written_range.start}, *copy_,
                   written_range.place);
    }
  }

  /// Where a shader finds a buffer argument.
  Range place_of(const hal::Binding& binding) const {
    const bool written = binding.access != Access::read;
    if (binding.bytes == 0) return written ? Range{copy_, 0, 4} : encoder_.placeholder();
    const Range home = range_of(binding);
    const auto found = written ? written_ranges_.find(home.buffer) : written_ranges_.end();
    if (found == written_ranges_.end()) return home;
    return {copy_, found->second.place + home.offset - found->second.start, home.bytes};
  }

  void copy_back() const {
    for (const auto& [home, written_range] : written_ranges_) {
      encoder_.copy({copy_, written_range.place, written_range.end - written_range.start}, *home,
                    written_range.start);
    }
  }

 private:
  // The bytes of one buffer from the lowest that the pass writes to the highest. Nothing else runs
  // meanwhile, so the unwritten bytes between them are copied back unchanged.
  struct WrittenRange {
    std::uint64_t start = UINT64_MAX, end = 0, place = 0;
  };

  void note(const hal::Binding& binding, std::set<const Buffer*>& read) {
    const Range range = range_of(binding);
    if (binding.access == Access::read) {
      read.insert(range.buffer);
    } else if (range.bytes != 0) {
      WrittenRange& written_range = written_ranges_[range.buffer];
      written_range.start = std::min(written_range.start, range.offset & ~(kBindingAlignment - 1));
      written_range.end =
          std::max(written_range.end, round_up(range.offset + range.bytes, kBindingAlignment));
    }
  }

  Encoder& encoder_;
  std::map<const Buffer*, WrittenRange> written_ranges_;
  const Buffer* copy_ = nullptr;
};

class PassEncoder {
 public:
  PassEncoder(Encoder& encoder, const hal::Pass& pass, Bindings bindings,
              const hal::Binding& report)
      : encoder_(encoder),
        pass_(pass),
        bindings_(bindings),
        report_(report),
        write_copies_(encoder, pass.draws(), bindings) {}

  void run() {
    begin(true);
    for (Draws rest = pass_.draws(); !rest.empty();) {
      const auto ends_run = [&](const hal::DrawCall& draw) {
        return draw.pipeline != rest[0].pipeline || is_single(draw) != is_single(rest[0]);
      };
      const Draws run(rest.begin(), std::find_if(rest.begin(), rest.end(), ends_run));
      const RenderPipeline& pipeline = pipeline_of(run[0]);
      const bool merged = is_single(run[0]) && pipeline.worth_merging(run.size());
      const std::size_t step = merged ? kMergedBytes / pipeline.signature().block_bytes : 1;
      for (std::size_t first = 0; first < run.size(); first += step) {
        draw_all(run.subspan(first, std::min(step, run.size() - first)), merged);
      }
      rest = rest.subspan(run.size());
    }
    end();
    write_copies_.copy_back();
  }

 private:
  // The state that was last set on WebGPU's pass.
  struct Bound {
    const hal::DrawCall* draw = nullptr;  // The last.
    bool merged = false;
    const RenderPipeline::Native* native = nullptr;
    std::uint32_t offset = 0;
  };

  void begin(bool first) {
    const auto load = [&](bool clear) {
      return first && clear ? WGPULoadOp_Clear : WGPULoadOp_Load;
    };
    std::array<WGPURenderPassColorAttachment, hal::kMaxColorTargets> colors = {};
    for (std::size_t index = 0; index < pass_.color_count; ++index) {
      const hal::Pass::Color& color = pass_.colors[index];
      const auto [r, g, b, a] = color.clear_color;
      colors[index] = {.view = native_view(color.view),
                       .depthSlice = WGPU_DEPTH_SLICE_UNDEFINED,
                       .resolveTarget = native_view(color.resolve),
                       .loadOp = load(color.clear),
                       .storeOp = WGPUStoreOp_Store,
                       .clearValue = {r, g, b, a}};
    }
    WGPURenderPassDepthStencilAttachment depth = {.view = native_view(pass_.depth),
                                                  .depthLoadOp = load(pass_.clear_depth),
                                                  .depthStoreOp = WGPUStoreOp_Store,
                                                  .depthClearValue = pass_.depth_value,
                                                  .stencilClearValue = pass_.stencil_value};
    if (depth.view != nullptr && info_of(view_in(pass_.depth)->texture->info.format).stencil) {
      depth.stencilLoadOp = load(pass_.clear_stencil);
      depth.stencilStoreOp = WGPUStoreOp_Store;
    }
    native_ =
        encoder_.begin_pass({.colorAttachmentCount = pass_.color_count,
                             .colorAttachments = colors.data(),
                             .depthStencilAttachment = depth.view != nullptr ? &depth : nullptr});
    bound_ = {};
  }

  void end() {
    api_.RenderPassEncoderEnd(native_.get());
    native_.reset();
  }

  // Draws of one pipeline. Unless `merged`, there is only one.
  void draw_all(Draws draws, bool merged) {
    const RenderPipeline& pipeline = pipeline_of(draws[0]);
    const std::size_t bytes = pipeline.signature().block_bytes;
    const std::size_t bound_bytes = merged ? kMergedBytes : bytes;
    // Making room for more arguments needs a submission, so the pass is ended and begun again.
    const bool split = !encoder_.has_room(bound_bytes);
    if (split) end();
    const Encoder::Staged staged = encoder_.stage_arguments(draws.size() * bytes, bound_bytes);
    if (split) begin(false);

    const auto offset = static_cast<std::uint32_t>(staged.range.offset);
    for (std::uint32_t index = 0; index < draws.size(); ++index) {
      const hal::DrawCall& draw = draws[index];
      if (draws_nothing(draw)) continue;
      std::byte* block = staged.host + index * bytes;
      std::memcpy(block, pass_.data() + draw.block, bytes);
      const bool same_buffers = place_buffers(draw, block);
      if (held_ != 0 && same_buffers && repeats(*bound_.draw, draw) &&
          first_held_ + held_ == index) {
        ++held_;
        continue;
      }
      release_held();
      bind(draw, merged, offset, same_buffers);
      if (merged) {
        first_held_ = index;
        held_ = 1;
      } else {
        issue(draw, draw.instances, draw.first_instance);
      }
    }
    release_held();
  }

  bool draws_nothing(const hal::DrawCall& draw) const {
    if (draw.count == 0 || (draw.indirect == 0 && draw.instances == 0)) return true;
    return draw.index_bytes != 0 &&
           bindings_[draw.geometry + pipeline_of(draw).vertex_buffers()].bytes == 0;
  }

  bool same_objects(const hal::DrawCall& a, const hal::DrawCall& b) const {
    const Objects& objects = pipeline_of(a).objects();
    return objects.empty() || objects.same(pass_.data() + a.block, pass_.data() + b.block);
  }

  // Whether the two differ only in their values.
  bool repeats(const hal::DrawCall& a, const hal::DrawCall& b) const {
    return a.count == b.count && a.first == b.first && a.base_vertex == b.base_vertex &&
           a.index_bytes == b.index_bytes && a.state == b.state &&
           (a.geometry == b.geometry || geometry_count(a) == 0) && same_objects(a, b);
  }

  void release_held() {
    if (held_ != 0) issue(*bound_.draw, std::exchange(held_, 0), first_held_);
  }

  // For a buffer that the draw writes, in a browser. `buffers_` is set up to `index`.
  Range window_apart(const hal::DrawCall& draw, const hal::Binding& binding, std::size_t index) {
    if (binding.bytes == 0) return {&encoder_.scratch(index, 1), 0, kBindingAlignment};
    const Range window = Encoder::narrow_window(write_copies_.place_of(binding));
    for (std::size_t earlier = 0; earlier < index; ++earlier) {
      if (!overlap(window, buffers_[earlier])) continue;
      fail(Errc::unsupported,
           "draw '{}': in a browser, two buffers that it writes cannot share a block of {} bytes",
           pipeline_of(draw).artifact().name, kBindingAlignment);
    }
    return window;
  }

  // Sets `buffers_`, and turns the block's addresses into offsets within those. Returns whether
  // `buffers_` is unchanged.
  bool place_buffers(const hal::DrawCall& draw, std::byte* block) {
    const auto& slots = pipeline_of(draw).buffers();
    bool same = buffers_.size() == slots.size();
    buffers_.resize(slots.size());
    for (std::size_t index = 0; index < slots.size(); ++index) {
      const hal::Binding binding = slots[index].find(bindings_.data() + draw.arguments, report_);
      const Range place = write_copies_.place_of(binding);
      const Range window = kInBrowser && slots[index].written ? window_apart(draw, binding, index)
                                                              : encoder_.window(place);
      move_address(block + slots[index].offset, binding, place.offset - window.offset);
      same = std::exchange(buffers_[index], window) == window && same;
    }
    return same;
  }

  void bind(const hal::DrawCall& draw, bool merged, std::uint32_t offset, bool same_buffers) {
    const RenderPipeline& pipeline = pipeline_of(draw);
    const Bound before = std::exchange(bound_, {&draw, merged, bound_.native, offset});
    const hal::DrawCall* last = before.draw;
    const bool same_pipeline = last != nullptr && last->pipeline == draw.pipeline;
    if (!same_pipeline || before.merged != merged || last->index_bytes != draw.index_bytes ||
        !same_objects(*last, draw)) {
      const std::byte* block = pass_.data() + draw.block;
      const Objects& objects = pipeline.objects();
      bound_.native =
          &pipeline.native({objects.variant_of(block),
                            pipeline.strips() ? draw.index_bytes : std::uint16_t{0}, merged});
      if (bound_.native != before.native) {
        api_.RenderPassEncoderSetPipeline(native_.get(), bound_.native->handle.get());
      }
      if (!objects.empty()) {
        api_.RenderPassEncoderSetBindGroup(
            native_.get(), 1, objects.bind(encoder_, bound_.native->objects, block), 0, nullptr);
      }
    }
    if (bound_.native != before.native || !same_buffers || offset != before.offset) {
      api_.RenderPassEncoderSetBindGroup(
          native_.get(), 0, encoder_.bind_group(bound_.native->buffers, buffers_), 1, &offset);
    }
    if (!same_pipeline || last->geometry != draw.geometry ||
        last->index_bytes != draw.index_bytes) {
      bind_geometry(draw);
    }
    if (last == nullptr || last->state != draw.state) set_state(pass_.states()[draw.state]);
  }

  void bind_geometry(const hal::DrawCall& draw) {
    const std::size_t count = pipeline_of(draw).vertex_buffers();
    for (std::uint32_t slot = 0; slot < count; ++slot) {
      Range range = range_of(bindings_[draw.geometry + slot]);
      // WebGPU refuses an empty range.
      if (range.bytes == 0) range = {range.buffer, 0, range.buffer->bytes()};
      api_.RenderPassEncoderSetVertexBuffer(native_.get(), slot, range.buffer->handle(),
                                            range.offset, range.bytes);
    }
    if (draw.index_bytes == 0) return;
    const Range range = range_of(bindings_[draw.geometry + count]);
    api_.RenderPassEncoderSetIndexBuffer(native_.get(), range.buffer->handle(),
                                         index_format(draw.index_bytes), range.offset, range.bytes);
  }

  void set_state(const hal::DrawState& state) {
    WGPURenderPassEncoder pass = native_.get();
    const Viewport& view = state.viewport;
    api_.RenderPassEncoderSetViewport(pass, view.x, view.y, view.width, view.height, view.min_depth,
                                      view.max_depth);
    const auto [x, y, width, height] = state.scissor;
    api_.RenderPassEncoderSetScissorRect(pass, x, y, width, height);
    const auto [r, g, b, a] = state.blend_constant;
    const WGPUColor constant = {r, g, b, a};
    api_.RenderPassEncoderSetBlendConstant(pass, &constant);
    api_.RenderPassEncoderSetStencilReference(pass, state.stencil_reference);
  }

  void issue(const hal::DrawCall& draw, std::uint32_t instances, std::uint32_t first_instance) {
    WGPURenderPassEncoder pass = native_.get();
    const bool indexed = draw.index_bytes != 0;
    if (draw.indirect != 0) {
      const Range counts = range_of(bindings_[draw.geometry + geometry_count(draw) - 1]);
      (indexed ? api_.RenderPassEncoderMultiDrawIndexedIndirect
               : api_.RenderPassEncoderMultiDrawIndirect)(pass, counts.buffer->handle(),
                                                          counts.offset, draw.count);
    } else if (indexed) {
      api_.RenderPassEncoderDrawIndexed(pass, draw.count, instances, draw.first, draw.base_vertex,
                                        first_instance);
    } else {
      api_.RenderPassEncoderDraw(pass, draw.count, instances, draw.first, first_instance);
    }
  }

  const Api& api_ = api();
  Encoder& encoder_;
  const hal::Pass& pass_;
  Bindings bindings_;
  const hal::Binding& report_;
  WriteCopies write_copies_;
  Handle<WGPURenderPassEncoder> native_;
  Bound bound_;
  std::vector<Range> buffers_;
  // Merged draws like `bound_.draw` that have yet to be issued, as instances.
  std::uint32_t first_held_ = 0, held_ = 0;
};

}  // namespace

void encode_pass(Encoder& encoder, const hal::Batch& batch, const hal::Command& command) {
  PassEncoder(encoder, pass_of(batch, command), batch.bindings(command), batch.report).run();
}

}  // namespace plait::webgpu
