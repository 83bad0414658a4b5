// A group stays open until a command depends on it and cannot join. Open groups are therefore
// independent of each other and of all later commands so far, so each may run at any time from now.
#include "core/fuse/candidates.hpp"

#include <algorithm>
#include <iterator>
#include <list>

#include "base/error.hpp"
#include "core/fuse/joint.hpp"

namespace plait::detail {
namespace {

constexpr std::size_t kMostOpenGroups = 64, kMostCommands = 4096;
// With fewer threads a device has room for other work beside a kernel.
constexpr std::uint64_t kFillingThreads = std::uint64_t{1} << 17;

class CandidateFinder {
 public:
  CandidateFinder(const Sketch& sketch, std::span<const Piece> pieces)
      : sketch_(sketch), pieces_(pieces) {}

  std::vector<Candidate> run(std::span<const schedule::Item> section) && {
    for (const schedule::Item& item : section) place(static_cast<std::uint32_t>(item.command));
    while (!open_.empty()) close(open_.begin());
    return std::move(closed_);
  }

 private:
  struct Open {
    Joint group;
    Candidate candidate = {};
    std::vector<schedule::RangeAccess> accesses = {};  // As declared, each once.
    bool slow = false;                                 // It has loops, and few threads.
  };
  using Position = std::list<Open>::iterator;

  std::span<const schedule::RangeAccess> accesses_of(std::uint32_t command) const {
    return schedule::Listing{{}, sketch_.accesses}.accesses(sketch_.items[command]);
  }

  bool depends(std::uint32_t command, std::span<const schedule::RangeAccess> earlier) const {
    return std::ranges::any_of(accesses_of(command), [&](const schedule::RangeAccess& own) {
      return std::ranges::any_of(
          earlier, [&](const schedule::RangeAccess& other) { return conflict(own, other); });
    });
  }

  void close(Position position) {
    std::ranges::sort(position->candidate.commands);
    closed_.push_back(std::move(position->candidate));
    open_.erase(position);
  }

  const char* add(Joint& group, std::span<const std::uint32_t> commands) {
    for (const std::uint32_t command : commands) {
      if (const char* why = group.add(command, views_)) return why;
    }
    return nullptr;
  }

  // `joined` is the largest of the groups that the command depends on, or null.
  const char* objection(const Open* joined, const Open& other, std::uint32_t command, bool slow,
                        Joint& before) {
    // Long kernels that are side by side should stay so.
    if (slow || other.slow || (joined != nullptr && joined->slow)) {
      if (joined != nullptr || !depends(command, accesses_of(other.candidate.commands.back()))) {
        return "they have loops and few threads, and can run beside each other";
      }
    }
    if (joined != nullptr && (joined->group.host() || other.group.host())) {
      return "it has joined another launch already";
    }
    const std::size_t size = joined != nullptr ? joined->candidate.commands.size() : 0;
    if (size + other.candidate.commands.size() >= kMostCommands) return "the kernel is full";
    before = joined != nullptr ? joined->group : other.group;
    if (const char* why = joined != nullptr ? add(before, other.candidate.commands) : nullptr) {
      return why;
    }
    Joint after = before;
    return after.add(command, views_);
  }

  static void note_accesses(Open& open, std::span<const schedule::RangeAccess> accesses) {
    for (const schedule::RangeAccess& access : accesses) {
      if (std::ranges::count(open.accesses, access) == 0) open.accesses.push_back(access);
    }
  }

  void place(std::uint32_t command) {
    std::vector<Position> earlier;
    for (auto at = open_.begin(); at != open_.end(); ++at) {
      if (depends(command, at->accesses)) earlier.push_back(at);
    }
    const Piece& piece = pieces_[command];
    Joint alone(sketch_, pieces_);
    const char* unfit = !piece.code ? piece.objection.c_str() : alone.add(command, views_);
    if (unfit != nullptr) {
      for (const Position position : earlier) close(position);
      closed_.push_back({{command}, unfit, false});
      return;
    }
    const bool slow = piece.code->body.loops && piece.threads < kFillingThreads;
    std::ranges::stable_sort(earlier, std::greater(),
                             [](Position at) { return at->candidate.commands.size(); });
    Open* joined = nullptr;
    std::string reason;
    for (const Position position : earlier) {
      Joint before = alone;
      if (const char* why = objection(joined, *position, command, slow, before)) {
        reason =
            text("#{} does not join #{}: {}", command, position->candidate.commands.back(), why);
        close(position);
      } else if (joined == nullptr) {
        joined = &*position;
      } else {
        joined->group = std::move(before);
        std::ranges::copy(position->candidate.commands,
                          std::back_inserter(joined->candidate.commands));
        note_accesses(*joined, position->accesses);
        open_.erase(position);
      }
    }
    if (joined == nullptr) joined = &open_.emplace_back(Open{Joint(sketch_, pieces_)});
    joined->group.add(command, views_);
    joined->candidate.commands.push_back(command);
    if (joined->candidate.reason.empty()) joined->candidate.reason = std::move(reason);
    joined->slow |= slow;
    note_accesses(*joined, accesses_of(command));
    if (open_.size() > kMostOpenGroups) close(open_.begin());
  }

  const Sketch& sketch_;
  std::span<const Piece> pieces_;
  std::list<Open> open_;
  std::vector<Candidate> closed_;
  shader::Words views_;
};

}  // namespace

std::vector<Candidate> find_candidates(const Sketch& sketch, std::span<const Piece> pieces,
                                       std::span<const schedule::Item> section) {
  return CandidateFinder(sketch, pieces).run(section);
}

}  // namespace plait::detail
