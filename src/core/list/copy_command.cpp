#include "core/list/copy_command.hpp"

#include "core/list/pass.hpp"

namespace plait::detail {
namespace {

void copy_pass(const Recording& from, std::size_t command, Recording& to,
               const std::function<void(Draft&)>& change) {
  const hal::Pass& old = pass_of(from, command);
  Draft& draft = to.draft();
  draft.begin(Kind::batch, hal::Op::render, sizeof old);
  draft.store(0, old);
  for (std::size_t at = 0; at < attachment_operands(old); ++at) {
    draft.operands.push_back(from.operand(command, at));
  }
  change(draft);

  PassState pass(to);
  std::shared_ptr<const PipelineState> pipeline;
  std::uint32_t state = UINT32_MAX;
  for (const hal::DrawCall& draw : old.draws()) {
    if (!pipeline || pipeline->kernel.get() != draw.pipeline) {
      pipeline = std::static_pointer_cast<const PipelineState>(from.held(draw.pipeline));
    }
    if (std::exchange(state, draw.state) != draw.state) pass.change_state() = old.states()[state];
    const std::size_t geometry = load_draw(from, command, draw, draft);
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
  if (hal::is_loop(from.command(command).op)) to.note_loop();
  from.load(command, to.draft());
  change(to.draft());
  to.append(to.draft());
}

}  // namespace plait::detail
