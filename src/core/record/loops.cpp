// Recording the bodies of repeat_while and when.
#include "core/list/loops.hpp"

#include "base/error.hpp"
#include "core/common/internal.hpp"
#include "core/record/commands_state.hpp"

namespace plait {

using namespace detail;

namespace {

constexpr std::size_t kDeepestLoop = 16;

std::size_t begin_loop(Commands& commands, hal::Op op, const AnyBuffer& condition,
                       std::int64_t at_most) {
  Recording& list = recording_of(commands);
  std::vector<std::size_t>& open = Internal::state(commands, "list")->open_loops;
  const Draft& draft = draft_loop(list, op, condition, at_most);
  if (open.size() == kDeepestLoop) {
    fail(Errc::unsupported, "{}: bodies nest at most {} deep", draft.name(), kDeepestLoop);
  }
  open.reserve(kDeepestLoop);
  list.note_loop();
  return open.emplace_back(list.append(draft));
}

std::vector<std::size_t>& open_loops_of(const Commands& commands, const char* what) {
  CommandsState& state = *Internal::state(commands, "list");
  if (state.open_loops.empty()) fail(Errc::invalid_argument, "{}: no body has begun", what);
  return state.open_loops;
}

template <class Begin>
std::size_t with_body(Commands& commands, const char* what, const std::function<void()>& body,
                      const Begin& begin) {
  if (!body) fail(Errc::invalid_argument, "{}: the body is an empty function", what);
  const std::size_t loop = begin();
  // The body may have moved the list away, or begun and ended bodies by hand.
  const auto innermost = [&] {
    const auto* open = commands ? &Internal::state(commands, "list")->open_loops : nullptr;
    return open != nullptr && !open->empty() ? std::optional(open->back()) : std::nullopt;
  };
  try {
    body();
    if (innermost() != loop) {
      fail(Errc::invalid_argument, "{}: its body left another one open, or ended its own", what);
    }
    commands.end_body();
  } catch (...) {
    while (innermost() >= loop) commands.cancel_body();
    throw;
  }
  return loop;
}

}  // namespace

void detail::check_outside_bodies(const Commands& commands, const char* what, const char* why) {
  const CommandsState& state = *Internal::state(commands, "list");
  if (state.open_loops.empty()) return;
  const std::size_t loop = state.open_loops.back();
  fail(Errc::invalid_argument, "{} cannot be in the body of {} (command {}): {}", what,
       state.recording->name(loop), loop, why);
}

std::size_t Commands::repeat_while(const AnyBuffer& condition, std::int64_t at_most,
                                   const std::function<void()>& body) {
  return with_body(*this, "repeat_while", body,
                   [&] { return begin_repeat_while(condition, at_most); });
}

std::size_t Commands::when(const AnyBuffer& condition, const std::function<void()>& body) {
  return with_body(*this, "when", body, [&] { return begin_when(condition); });
}

std::size_t Commands::begin_repeat_while(const AnyBuffer& condition, std::int64_t at_most) {
  return begin_loop(*this, hal::Op::repeat, condition, at_most);
}

std::size_t Commands::begin_when(const AnyBuffer& condition) {
  return begin_loop(*this, hal::Op::when, condition, 1);
}

void Commands::end_body() {
  std::vector<std::size_t>& open = open_loops_of(*this, "end_body");
  Recording& list = recording_of(*this);
  list.draft().begin(Kind::batch, hal::Op::end, 0);
  list.append(list.draft());
  open.pop_back();
}

void Commands::cancel_body() {
  std::vector<std::size_t>& open = open_loops_of(*this, "cancel_body");
  // A lost device must not keep the body's own exception from getting out.
  if (state_->recording->pass().open) recording_of(*this);
  state_->recording->truncate(open.back());
  state_->operations.truncate(open.back());
  open.pop_back();
}

}  // namespace plait
