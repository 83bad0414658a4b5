#include "core/loops/script.hpp"

#include <atomic>
#include <bit>
#include <optional>

#include <plait/hal/loops.hpp>

#include "base/error.hpp"
#include "core/loops/levels.hpp"
#include "core/loops/rounds.hpp"

namespace plait::detail {
namespace {

constexpr std::size_t kSecondReadBack = 128;

}  // namespace

class LoopScript::Writer {
 public:
  Writer(LoopScript& out, const hal::Batch& original) : out_(out), original_(original) {
    if (out.kernels_ == nullptr) return;
    rounds_.emplace(original, *out.kernels_,
                    reserve(out.state_, hal::Heap::device, RoundWriter::state_bytes(original)),
                    out.store_);
  }

  // `repeats` says that the pieces will come back, so that a back end keeps what it makes of them.
  std::vector<Step> steps_for(const hal::Graph& graph, bool repeats) {
    if (graph.bodies.empty()) return {{Step::Kind::once, add_piece(graph, false, repeats)}};
    std::vector<Step> steps;
    LevelBuilder levels;
    const auto flush = [&] {
      if (levels.empty()) return;
      steps.push_back({Step::Kind::once, add_piece(std::exchange(levels, {}).finish(),
                                                   rounds_.has_value(), repeats)});
    };
    const auto add_level = [&](std::vector<std::uint32_t> commands) {
      if (!rounds_) return levels.add_level(original_.commands, commands);
      for (std::uint32_t& command : commands) command = out_.store_.add_from(original_, command);
      levels.add_level(out_.store_, commands);
    };
    walk_levels(graph, add_level, [&](std::uint32_t loop, const hal::Graph& body) {
      const hal::Command& command = original_.commands[loop];
      if (hal::loop_of(original_, command).at_most == 0) return;
      if (!rounds_ || !rounds_->can_skip(body)) {
        flush();
        steps.push_back({Step::Kind::turns, add_reading(command), loop,
                         steps_for(body, repeats || command.op == hal::Op::repeat)});
      } else if (rounds_->needs_one_round(loop, body)) {
        rounds_->write_round(loop, body, levels);
      } else {
        levels.add_alone(out_.store_, out_.store_.add_fill(rounds_->due(), 0));
        flush();
        steps.push_back({Step::Kind::rounds, add_rounds(loop, body), loop});
      }
    });
    flush();
    return steps;
  }

 private:
  hal::Memory& reserve(std::unique_ptr<hal::Memory>& memory, hal::Heap heap,
                       std::size_t bytes) const {
    if (memory && memory->bytes >= bytes) return *memory;
    memory = nullptr;
    memory = out_.device_.allocate(heap, std::bit_ceil(std::max<std::size_t>(bytes, 256)));
    if (!memory) fail(Errc::out_of_memory, "there is no memory left for the state of a loop");
    return *memory;
  }

  std::size_t add_piece(hal::Graph graph, bool stored, bool repeats) {
    // These lie between the numbers that reports give out and those of checked mode.
    static std::atomic<std::uint64_t> replays = std::uint64_t{3} << 61;
    out_.pieces_.push_back({std::move(graph), stored, repeats ? replays++ : 0});
    return out_.pieces_.size() - 1;
  }

  std::size_t add_piece_ending_in_read(LevelBuilder levels, const hal::Binding& from, bool second) {
    const hal::Binding to = {&reserve(out_.read_back_, hal::Heap::staging, 2 * kSecondReadBack),
                             second ? kSecondReadBack : 0, from.bytes, Access::write};
    levels.add_alone(out_.store_, out_.store_.add_copy(from, to));
    return add_piece(levels.finish(), true, true);
  }

  // Where batches are not chained, all earlier work is done, and the host may look for itself.
  std::size_t add_reading(const hal::Command& loop) {
    const hal::Binding& condition = original_.bindings(loop)[0];
    if (condition.memory->host != nullptr && !out_.device_.traits().orders_batches) return kNoPiece;
    return add_piece_ending_in_read({}, condition, false);
  }

  // There are two, so that one can run while the host reads the other's outcome.
  std::size_t add_rounds(std::uint32_t loop, const hal::Graph& body) {
    LevelBuilder round;
    rounds_->write_round(loop, body, round);
    const std::size_t first = add_piece_ending_in_read(round, rounds_->due(), false);
    add_piece_ending_in_read(std::move(round), rounds_->due(), true);
    return first;
  }

  LoopScript& out_;
  const hal::Batch& original_;
  std::optional<RoundWriter> rounds_;
};

void LoopScript::prepare(const hal::Batch& original) {
  if (original.replay == 0 || original.replay != replay_) {
    replay_ = 0;
    store_.clear();
    pieces_.clear();
    steps_ = Writer(*this, original).steps_for(*original.graph, original.replay != 0);
    replay_ = original.replay;
  }
  for (Piece& piece : pieces_) {
    piece.batch = piece.stored ? store_.batch(nullptr) : original;
    piece.batch.graph = &piece.graph;
    piece.batch.replay = piece.replay;
    piece.batch.program = 0;
    piece.batch.stream = original.stream;
    piece.batch.report = original.report;
  }
}

const std::byte* LoopScript::read_back(bool second) const {
  return read_back_->host + (second ? kSecondReadBack : 0);
}

}  // namespace plait::detail
