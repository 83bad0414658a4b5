#include "core/list/copy_command.hpp"

#include "core/list/pass.hpp"

namespace plait::detail {
namespace {

void copy_pass(const Recording& from, std::size_t command, Recording& to,
               const std::function<void(Draft&)>& change) {
  const hal::Pass& old = pass_of(from, command);
  Draft& draft = to.draft();
  const auto load = [&](std::size_t first, std::size_t count) {
    for (std::size_t at = first; at < first + count; ++at) {
      draft.operands.push_back(from.operand(command, at));
    }
  };
  draft.begin(Kind::batch, hal::Op::render, sizeof old);
  draft.store(0, old);
  std::size_t attachments = old.color_count + (old.depth.object != nullptr ? 1 : 0);
  for (const hal::Pass::Color& color : old.colors) {
    attachments += color.resolve.object != nullptr ? 1 : 0;
  }
  load(0, attachments);
  change(draft);

  PassState pass(to);
  std::shared_ptr<const PipelineState> pipeline;
  std::uint32_t state = UINT32_MAX;
  for (const hal::DrawCall& draw : old.draws()) {
    if (!pipeline || pipeline->kernel.get() != draw.pipeline) {
      pipeline = std::static_pointer_cast<const PipelineState>(from.held(draw.pipeline));
    }
    if (std::exchange(state, draw.state) != draw.state) pass.change_state() = old.states()[state];
    const hal::Signature& signature = draw.pipeline->signature();
    const std::size_t geometry =
        pipeline->vertex_buffers.size() + (draw.index_bytes != 0 ? 1 : 0) + draw.indirect;
    draft.begin(Kind::batch, hal::Op::render, signature.block_bytes);
    draft.variant = draw.pipeline;
    std::memcpy(draft.data.data(), old.data() + draw.block, signature.block_bytes);
    load(draw.geometry, geometry);
    load(draw.arguments, argument_operands(draw));
    change(draft);
    pass.use(pipeline);
    pass.add(draw, geometry);
  }
  pass.finish();
}

}  // namespace

void copy_command(const Recording& from, std::size_t command, Recording& to,
                  const std::function<void(Draft&)>& change) {
  if (from.command(command).op == hal::Op::render) return copy_pass(from, command, to, change);
  from.load(command, to.draft());
  change(to.draft());
  to.append(to.draft());
}

}  // namespace plait::detail
