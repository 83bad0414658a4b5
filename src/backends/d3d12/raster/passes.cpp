#include "backends/d3d12/raster/passes.hpp"

#include <algorithm>
#include <map>
#include <set>

#include "backends/d3d12/raster/formats.hpp"
#include "backends/d3d12/raster/render_pipeline.hpp"
#include "base/math.hpp"

namespace plait::d3d12 {
namespace {

using compiler::hlsl::DrawHeader;

constexpr auto kReadByDraws = D3D12_RESOURCE_STATES(
    int{kShaderRead} | int{D3D12_RESOURCE_STATE_VERTEX_AND_CONSTANT_BUFFER} |
    int{D3D12_RESOURCE_STATE_INDEX_BUFFER} | int{D3D12_RESOURCE_STATE_INDIRECT_ARGUMENT});

const RenderPipeline& pipeline_of(const hal::DrawCall& draw) {
  return static_cast<const RenderPipeline&>(*draw.pipeline);
}

class PassEncoder {
 public:
  PassEncoder(Encoder& encoder, Blits& blits, std::uint32_t command)
      : encoder_(encoder),
        list_(encoder.native),
        blits_(blits),
        command_(command),
        pass_(pass_of(encoder.batch, encoder.batch.commands[command])),
        bindings_(encoder.batch.bindings(encoder.batch.commands[command])) {}

  void run() {
    survey_buffers();
    move_written_bytes(true);
    need_states();
    begin();
    const hal::DrawCall* last = nullptr;
    for (const hal::DrawCall& draw : pass_.draws()) {
      if (draws_nothing(draw)) continue;
      if (last == nullptr || last->state != draw.state)
        set_draw_state(list_, pass_.states()[draw.state]);
      if (last == nullptr || last->pipeline != draw.pipeline || last->geometry != draw.geometry ||
          last->index_bytes != draw.index_bytes) {
        bind_geometry(draw);
      }
      issue(draw);
      last = &draw;
    }
    resolve();
    move_written_bytes(false);
  }

 private:
  // A stretch of a buffer that the pass writes in `copy_`.
  struct Moved {
    std::uint64_t end, copied_to;
  };
  using Views = std::set<std::pair<std::uint64_t, std::uint64_t>>;  // Starts and ends.
  using Stretches = std::map<std::uint64_t, Moved>;                 // By their starts.

  // The vertex buffers, then any indices, then any indirect counts.
  std::span<const hal::Binding> geometry_of(const hal::DrawCall& draw) const {
    return bindings_.subspan(draw.geometry, pipeline_of(draw).info().vertex_buffers.size() +
                                                (draw.index_bytes != 0 ? 1 : 0) + draw.indirect);
  }

  bool draws_nothing(const hal::DrawCall& draw) const {
    if (draw.count == 0 || (draw.indirect == 0 && draw.instances == 0)) return true;
    return draw.index_bytes != 0 &&
           geometry_of(draw)[pipeline_of(draw).info().vertex_buffers.size()].bytes == 0;
  }

  // Where the stage's buffers are at home. `counts` are those of an indirect draw, or else empty.
  BoundBuffers buffers_of(const hal::DrawCall& draw, const ShaderStage& stage,
                          const hal::Binding& counts = {}) {
    BoundBuffers found;
    for (const ShaderStage::Use& use : stage.buffers) {
      if (use.slot.kind == Slot::Kind::draw_counts) {
        encoder_.find_buffer({use.slot, 0}, {&counts, 1}, found);
      } else {
        encoder_.find_buffer(use, bindings_.subspan(draw.arguments), found);
      }
    }
    return found;
  }

  void survey_buffers() {
    for (const hal::DrawCall& draw : pass_.draws()) {
      if (draws_nothing(draw)) continue;
      for (const hal::Binding& binding : geometry_of(draw)) {
        if (binding.bytes != 0) read_.insert(range_of(binding).buffer);
      }
      for (const ShaderStage& stage : pipeline_of(draw).stages()) {
        const std::vector<Range> ranges = buffers_of(draw, stage).ranges;
        for (std::size_t at = 0; at < ranges.size(); ++at) note(stage.buffers[at].slot, ranges[at]);
      }
    }
    std::uint64_t bytes = 0;
    for (const auto& [buffer, views] : written_) {
      if (read_.contains(buffer)) moved_[buffer] = pack(views, bytes);
    }
    if (bytes != 0) copy_ = &encoder_.scratch(Shared::Scratch::written, bytes);
  }

  void note(const Slot& slot, const Range& range) {
    if (slot.letter() != 'u') {
      read_.insert(range.buffer);
      return;
    }
    written_[range.buffer].emplace(range.offset & ~(kBindingAlignment - 1),
                                   round_up(range.offset + range.bytes, kBindingAlignment));
  }

  // Joins the views that meet, and places them one after another behind `bytes`.
  static Stretches pack(const Views& views, std::uint64_t& bytes) {
    Stretches stretches;
    for (const auto& [start, end] : views) {
      if (stretches.empty() || stretches.rbegin()->second.end < start)
        stretches[start] = {start, bytes};
      std::uint64_t& last = stretches.rbegin()->second.end;
      if (end > last) bytes += end - std::exchange(last, end);
    }
    return stretches;
  }

  // The unwritten bytes among them come back unchanged: the host cannot reach a buffer, and its
  // transitions keep all other commands away from it meanwhile.
  void move_written_bytes(bool out) {
    for (const auto& [home, stretches] : moved_) {
      const Buffer &from = out ? *home : *copy_, &to = out ? *copy_ : *home;
      encoder_.barriers.need(from, D3D12_RESOURCE_STATE_COPY_SOURCE);
      encoder_.barriers.need(to, D3D12_RESOURCE_STATE_COPY_DEST);
      encoder_.flush_barriers();
      for (const auto& [start, moved] : stretches) {
        list_.CopyBufferRegion(to.native.get(), out ? moved.copied_to : start, from.native.get(),
                               out ? start : moved.copied_to, moved.end - start);
      }
    }
  }

  void need_states() {
    Barriers& barriers = encoder_.barriers;
    for (const Buffer* buffer : read_) barriers.need(*buffer, kReadByDraws);
    for (const auto& [home, views] : written_) {
      barriers.need(moved_.contains(home) ? *copy_ : *home, D3D12_RESOURCE_STATE_UNORDERED_ACCESS);
    }
    for (const hal::DrawCall& draw : pass_.draws()) {
      for (const ShaderStage& stage : pipeline_of(draw).stages()) {
        encoder_.need_textures(stage, pass_.data() + draw.block);
      }
    }
    for (const auto& color : colors()) {
      barriers.need(*view_in(color.view), D3D12_RESOURCE_STATE_RENDER_TARGET);
    }
    if (const auto* depth = view_in(pass_.depth))
      barriers.need(*depth, D3D12_RESOURCE_STATE_DEPTH_WRITE);
    encoder_.flush_barriers();
  }

  std::span<const hal::Pass::Color> colors() const {
    return std::span(pass_.colors).first(pass_.color_count);
  }

  void begin() {
    for (const auto& color : colors()) {
      if (color.clear) blits_.clear(encoder_, *view_in(color.view), color.clear_color);
    }
    std::array<D3D12_CPU_DESCRIPTOR_HANDLE, hal::kMaxColorTargets> targets = {};
    for (std::size_t at = 0; at < pass_.color_count; ++at) {
      const hal::TextureView& view = *view_in(pass_.colors[at].view);
      targets[at] = blits_.attachments.color(at, texture_of(view), view.info);
    }
    const hal::TextureView* view = view_in(pass_.depth);
    D3D12_CPU_DESCRIPTOR_HANDLE depth = {};
    if (view != nullptr) {
      depth = blits_.attachments.depth(texture_of(*view), view->info);
      const int aspects = (pass_.clear_depth ? int{D3D12_CLEAR_FLAG_DEPTH} : 0) |
                          (pass_.clear_stencil ? int{D3D12_CLEAR_FLAG_STENCIL} : 0);
      if (aspects != 0) {
        list_.ClearDepthStencilView(depth, static_cast<D3D12_CLEAR_FLAGS>(aspects),
                                    pass_.depth_value, static_cast<UINT8>(pass_.stencil_value), 0,
                                    nullptr);
      }
    }
    list_.OMSetRenderTargets(pass_.color_count, targets.data(), FALSE,
                             view != nullptr ? &depth : nullptr);
  }

  void bind_geometry(const hal::DrawCall& draw) {
    const auto geometry = geometry_of(draw);
    const auto start = [](const hal::Binding& binding) {
      return binding.bytes != 0 ? binding.memory->address + binding.offset : 0;
    };
    const auto size = [](const hal::Binding& binding) {
      return static_cast<UINT>(std::min<std::uint64_t>(binding.bytes, UINT32_MAX));
    };
    list_.IASetPrimitiveTopology(pipeline_of(draw).topology());
    UINT slot = 0;
    for (const auto& layout : pipeline_of(draw).info().vertex_buffers) {
      const D3D12_VERTEX_BUFFER_VIEW view = {start(geometry[slot]), size(geometry[slot]),
                                             layout.stride};
      list_.IASetVertexBuffers(slot++, 1, &view);
    }
    if (draw.index_bytes == 0) return;
    const D3D12_INDEX_BUFFER_VIEW view = {
        start(geometry[slot]), size(geometry[slot]),
        draw.index_bytes == 2 ? DXGI_FORMAT_R16_UINT : DXGI_FORMAT_R32_UINT};
    list_.IASetIndexBuffer(&view);
  }

  void bind_stages(const hal::DrawCall& draw, const DrawHeader& header,
                   const hal::Binding& counts) {
    const RenderPipeline& pipeline = pipeline_of(draw);
    const std::byte* block = pass_.data() + draw.block;
    encoder_.set_pipeline(pipeline,
                          pipeline.state(block, pipeline.draws_strips() ? draw.index_bytes : 0));
    for (const ShaderStage& stage : pipeline.stages()) {
      BoundBuffers buffers = buffers_of(draw, stage, counts);
      for (std::size_t at = 0; at < buffers.ranges.size(); ++at) {
        Range& range = buffers.ranges[at];
        const auto stretches = moved_.find(range.buffer);
        if (stage.buffers[at].slot.letter() != 'u' || stretches == moved_.end()) continue;
        const auto& [start, moved] = *std::prev(stretches->second.upper_bound(range.offset));
        range = {copy_, moved.copied_to + range.offset - start};
      }
      encoder_.bind(stage, {block,
                            command_,
                            buffers.ranges,
                            buffers.addresses,
                            {header.first_vertex, header.first_instance, header.counts_at}});
    }
  }

  void issue(const hal::DrawCall& draw) {
    const bool indexed = draw.index_bytes != 0;
    if (draw.indirect != 0) return issue_indirect(draw, indexed);
    const auto first_vertex = indexed ? static_cast<std::uint32_t>(draw.base_vertex) : draw.first;
    bind_stages(draw, {first_vertex, draw.first_instance, DrawHeader::kDirect}, {});
    if (!indexed)
      return list_.DrawInstanced(draw.count, draw.instances, draw.first, draw.first_instance);
    list_.DrawIndexedInstanced(draw.count, draw.instances, draw.first, draw.base_vertex,
                               draw.first_instance);
  }

  // A shader that uses its indices must be told which counts are its own.
  void issue_indirect(const hal::DrawCall& draw, bool indexed) {
    const UINT stride = indexed ? sizeof(IndexedDrawCounts) : sizeof(DrawCounts);
    ID3D12CommandSignature* signature = encoder_.context().indirect(
        indexed ? D3D12_INDIRECT_ARGUMENT_TYPE_DRAW_INDEXED : D3D12_INDIRECT_ARGUMENT_TYPE_DRAW,
        stride);
    const auto& slots = pipeline_of(draw).stages()[0].program.slots;
    const UINT at_once =
        std::ranges::count(slots, Slot::Kind::draw_counts, &Slot::kind) != 0 ? 1 : draw.count;
    hal::Binding counts = geometry_of(draw).back();
    for (UINT done = 0; done < draw.count; done += at_once, counts.offset += stride) {
      const Range range = range_of(counts);
      // Both kinds of counts end in the first vertex and the first instance.
      const auto firsts = static_cast<std::uint32_t>(range.offset - range.window() + stride - 8);
      bind_stages(draw, {0, 0, firsts}, counts);
      list_.ExecuteIndirect(signature, at_once, range.buffer->native.get(), range.offset, nullptr,
                            0);
    }
  }

  void resolve() {
    for (const auto& color : colors()) {
      const hal::TextureView *from = view_in(color.view), *to = view_in(color.resolve);
      if (to == nullptr) continue;
      const auto index_of = [](const hal::TextureView& view) {
        return texture_of(view).subresource(view.info.first_mip, view.info.first_layer);
      };
      encoder_.barriers.need(*from, D3D12_RESOURCE_STATE_RESOLVE_SOURCE);
      encoder_.barriers.need(*to, D3D12_RESOURCE_STATE_RESOLVE_DEST);
      encoder_.flush_barriers();
      list_.ResolveSubresource(texture_of(*to).native.get(), index_of(*to),
                               texture_of(*from).native.get(), index_of(*from),
                               native_format(to->texture->info.format));
    }
  }

  Encoder& encoder_;
  ID3D12GraphicsCommandList& list_;
  Blits& blits_;
  std::uint32_t command_;
  const hal::Pass& pass_;
  std::span<const hal::Binding> bindings_;
  std::set<const Buffer*> read_;
  std::map<const Buffer*, Views> written_;
  std::map<const Buffer*, Stretches> moved_;
  const Buffer* copy_ = nullptr;
};

}  // namespace

void encode_pass(Encoder& encoder, Blits& blits, std::uint32_t command) {
  PassEncoder(encoder, blits, command).run();
}

}  // namespace plait::d3d12
