#include "core/list/pass.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "base/math.hpp"
#include "core/list/operands.hpp"
#include "core/state/device_state.hpp"

namespace plait::detail {
namespace {

constexpr std::size_t kMostPassBytes = std::size_t{1} << 31;

PassFormats formats_of(const hal::Pass& pass) {
  const auto format = [](const hal::ObjectArgument& view) {
    return hal::view_in(view)->texture->info.format;
  };
  PassFormats formats = {.color_count = pass.color_count, .samples = pass.samples};
  for (std::size_t at = 0; at < pass.color_count; ++at) {
    formats.colors[at] = format(pass.colors[at].view);
  }
  if (pass.depth.object != nullptr) formats.depth = format(pass.depth);
  return formats;
}

std::string describe(const PassFormats& formats) {
  std::string colors;
  for (const Format format : std::span(formats.colors).first(formats.color_count)) {
    colors += text("{}{}", colors.empty() ? "" : ", ", to_string(format));
  }
  return text("colour [{}], depth {}, samples {}", colors,
              formats.depth ? to_string(*formats.depth) : "none", formats.samples);
}

void check_alignment(const Draft& draft, std::size_t operand, std::size_t index_bytes) {
  const Operand& own = draft.operands[operand];
  const std::size_t alignment = own.address_at == Operand::kIndices ? index_bytes : 4;
  if (own.bytes.empty() || (own.allocation->offset + own.bytes.begin) % alignment == 0) return;
  fail(Errc::invalid_argument,
       "{} must start at a multiple of {} bytes, and this view of {} does not", draft.name(operand),
       alignment, own.allocation->name());
}

template <class T>
void put(PodVector<std::byte>& vector, const T& value) {
  std::memcpy(vector.grow(sizeof value), &value, sizeof value);
}

}  // namespace

std::size_t attachment_operands(const hal::Pass& pass) {
  std::size_t count = pass.color_count + (pass.depth.object != nullptr ? 1 : 0);
  for (const hal::Pass::Color& color : pass.colors) {
    count += color.resolve.object != nullptr ? 1 : 0;
  }
  return count;
}

std::size_t load_draw(const Recording& list, std::size_t command, const hal::DrawCall& draw,
                      Draft& into) {
  const auto& pipeline = *static_cast<const PipelineState*>(list.held(draw.pipeline).get());
  const std::size_t geometry =
      pipeline.vertex_buffers.size() + (draw.index_bytes != 0 ? 1 : 0) + draw.indirect;
  const std::size_t bytes = draw.pipeline->signature().block_bytes;
  into.begin(Kind::batch, hal::Op::render, bytes);
  into.variant = draw.pipeline;
  std::memcpy(into.data.data(), list.data(command) + draw.block, bytes);
  const auto load = [&](std::size_t first, std::size_t count) {
    for (std::size_t at = first; at < first + count; ++at) {
      into.operands.push_back(list.operand(command, at));
    }
  };
  load(draw.geometry, geometry);
  load(draw.arguments, argument_operands(draw));
  return geometry;
}

void check_attachments(const Recording& list, std::size_t command, const Draft& draw,
                       std::size_t first) {
  for (std::size_t operand = first; operand < draw.operands.size(); ++operand) {
    const Operand& own = draw.operands[operand];
    if (own.allocation->object_kind != ObjectKind::texture) continue;
    for (std::size_t at = attachment_operands(pass_of(list, command)); at-- > 0;) {
      const Operand target = list.operand(command, at);
      if (target.allocation != own.allocation || !overlap(target.bytes, own.bytes)) continue;
      fail(Errc::invalid_argument,
           "{} is {}, which the pass draws to; use another level or layer, or a copy",
           draw.name(operand), own.allocation->name());
    }
  }
}

void refuse_unordered(const Draft& draw, std::size_t operand, const char* which, Access access) {
  fail(Errc::invalid_argument,
       "{} is {}, which {} draw of the pass {}, and draws are not ordered; start another pass, or "
       "mark both accumulating() if they only use atomics",
       draw.name(operand), draw.operands[operand].allocation->name(), which,
       access == Access::read ? "reads" : "writes");
}

PassState::PassState(Recording& into)
    : list(into),
      header(into.draft().load<hal::Pass>(0)),
      command_(into.append(into.draft())),
      attachments_(into.draft().operands.size()),
      formats_(formats_of(header)),
      state_{{0, 0, static_cast<float>(header.width), static_cast<float>(header.height)},
             {0, 0, header.width, header.height},
             {},
             0} {
  list.pass().open = true;
  list.pass().draws.clear();
  list.pass().states.clear();
}

PassState::~PassState() {
  list.pass().open = false;
  if (!finished_) list.truncate(command_);
}

void PassState::change_pipeline(const std::shared_ptr<const PipelineState>& pipeline) {
  const hal::Artifact& artifact = pipeline->kernel->artifact();
  if (pipeline->device.get() != &list.device()) {
    fail(Errc::wrong_device,
         "draw '{}': the pipeline is of another device ({}) than the list's ({})", artifact.name,
         pipeline->device->traits.info.id, list.device().traits.info.id);
  }
  if (pipeline->formats != formats_) {
    fail(Errc::invalid_argument, "draw '{}': the pipeline is made for {}, but the pass has {}",
         artifact.name, describe(pipeline->formats), describe(formats_));
  }
  list.hold(*pipeline->kernel, pipeline);
  pipeline_ = pipeline.get();
}

// Draws mostly go through a buffer in order, and then the bounds decide.
bool PassState::Uses::overlap(const schedule::Footprint& bytes) {
  if (bytes.end() <= begin || end <= bytes.begin) return false;
  for (const schedule::Footprint& earlier : unindexed) index.insert(earlier, ++indexed);
  unindexed.clear();
  return index.find(bytes).has_value();
}

void PassState::note(const Allocation& root, const schedule::Footprint& bytes, Access access) {
  Uses& uses = uses_[&root][static_cast<std::size_t>(access)];
  if (bytes.empty() || (!uses.unindexed.empty() && uses.unindexed.back() == bytes)) return;
  uses.unindexed.push_back(bytes);
  uses.begin = std::min(uses.begin, bytes.begin);
  uses.end = std::max(uses.end, bytes.end());
}

void PassState::check_other_draws(const Draft& draft) {
  if (!writes_) {
    for (std::size_t at = attachments_; at < list.command(command_).binding_count; ++at) {
      const Operand earlier = list.operand(command_, at);
      note(*earlier.allocation->root, in_root(earlier), earlier.access);
    }
    writes_ = true;
  }
  for (std::size_t operand = 0; operand < draft.operands.size(); ++operand) {
    const Operand& own = draft.operands[operand];
    const schedule::Footprint bytes = in_root(own);
    for (const Access access : schedule::kAccesses) {
      Uses& uses = uses_[own.allocation->root][static_cast<std::size_t>(access)];
      if (!schedule::conflict(access, own.access) || !uses.overlap(bytes)) continue;
      refuse_unordered(draft, operand, "an earlier", access);
    }
  }
  for (const Operand& own : draft.operands) note(*own.allocation->root, in_root(own), own.access);
}

bool PassState::is_last_geometry(const Draft& draft, std::size_t geometry) const {
  const auto same = [](const Operand& a, const Operand& b) {
    return a.allocation == b.allocation && a.bytes.begin == b.bytes.begin &&
           a.bytes.run == b.bytes.run && a.address_at == b.address_at;
  };
  return geometry == geometry_count_ &&
         std::equal(geometry_.begin(), geometry_.begin() + geometry, draft.operands.begin(), same);
}

std::size_t PassState::add(hal::DrawCall draw, std::size_t geometry) {
  const Draft& draft = list.draft();
  const hal::Command& command = list.command(command_);
  Recording::PassScratch& scratch = list.pass();
  if (command.data_bytes + scratch.draws.size() + scratch.states.size() > kMostPassBytes) {
    fail(Errc::invalid_argument, "{}: the pass's {} draws take 2 GiB; start another pass",
         draft.name(), draws_);
  }
  check_attachments(list, command_, draft, geometry);
  bool writes = writes_;
  for (std::size_t operand = geometry; operand < draft.operands.size(); ++operand) {
    writes |= draft.operands[operand].access != Access::read;
  }
  const bool shares = is_last_geometry(draft, geometry);
  for (std::size_t operand = 0; !shares && operand < geometry; ++operand) {
    check_alignment(draft, operand, draw.index_bytes);
  }
  if (writes) check_other_draws(draft);
  scratch.draws.make_room(sizeof draw);
  scratch.states.make_room(sizeof state_);

  const std::uint32_t first = command.binding_count;
  draw.block = command.data_bytes;
  list.extend(std::span(draft.operands).subspan(shares ? geometry : 0), draft.data);
  if (!shares) {
    std::copy_n(draft.operands.begin(), geometry, geometry_.begin());
    geometry_count_ = geometry;
    geometry_at_ = first;
  }
  if (std::exchange(state_changed_, false)) {
    put(scratch.states, state_);
    ++states_;
  }
  draw.state = states_ - 1;
  draw.geometry = geometry_at_;
  draw.arguments = shares ? first : first + static_cast<std::uint32_t>(geometry);
  put(scratch.draws, draw);
  return draws_++;
}

std::size_t PassState::finish() {
  Recording::PassScratch& scratch = list.pass();
  const std::size_t padding = round_up(scratch.states.size(), 16) - scratch.states.size();
  std::fill_n(scratch.states.grow(padding), padding, std::byte{});
  hal::Pass whole = header;
  whole.draws_at = list.command(command_).data_bytes;
  whole.draw_count = draws_;
  list.extend({}, scratch.draws);
  whole.states_at = list.command(command_).data_bytes;
  whole.state_count = states_;
  list.extend({}, scratch.states);
  std::memcpy(list.data(command_), &whole, sizeof whole);
  finished_ = true;
  return command_;
}

}  // namespace plait::detail
