// Each thread of a group is a fiber, which runs until it has to wait for others.
#include "rocm/emulated/group.hpp"

#include <sys/mman.h>
#include <ucontext.h>

#include <algorithm>
#include <bit>
#include <chrono>
#include <csetjmp>
#include <cstdlib>

namespace plait::test {
namespace {

using Lanes = unsigned long long;
constexpr std::size_t kMostThreads = 1024, kStackBytes = 1 << 20;

struct Fiber {
  enum class State : std::uint8_t { ready, at_barrier, at_exchange, ended };

  // Unlike swapcontext, _longjmp makes no system call.
  std::jmp_buf place;
  bool exists;
  State state;
  EmulatedThread thread;
  Lanes lanes;
  unsigned value, from;
  EmulatedThread::Exchanged answer;
};

struct Group {
  const EmulatedKernel* kernel;
  void** parameters;
  unsigned wave;
  std::size_t size, running;
  std::jmp_buf scheduler;
  std::array<Lanes, kMostThreads / 32> waiting;  // By wave.
  std::array<Fiber, kMostThreads> fibers;
} group;

// NOLINTBEGIN(modernize-avoid-setjmp-longjmp)
[[gnu::noinline]] void suspend(Fiber::State state) {
  Fiber& fiber = group.fibers[group.running];
  fiber.state = state;
  if (_setjmp(fiber.place) == 0) _longjmp(group.scheduler, 1);
}

[[noreturn]] void run_threads() {
  for (;;) {
    group.kernel->run(group.parameters);
    suspend(Fiber::State::ended);
  }
}

[[gnu::noinline]] void start_fiber() {
  static ucontext_t start;
  getcontext(&start);
  start.uc_stack.ss_size = kStackBytes;
  start.uc_stack.ss_sp = mmap(nullptr, kStackBytes, PROT_READ | PROT_WRITE,
                              MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (start.uc_stack.ss_sp == MAP_FAILED) std::abort();
  makecontext(&start, run_threads, 0);
  setcontext(&start);
}

[[gnu::noinline]] void resume() {
  if (_setjmp(group.scheduler) != 0) return;
  Fiber& fiber = group.fibers[group.running];
  *group.kernel->current = &fiber.thread;
  if (fiber.exists) _longjmp(fiber.place, 1);
  fiber.exists = true;
  start_fiber();
}
// NOLINTEND(modernize-avoid-setjmp-longjmp)

// Answers the lanes of a wave, if all have come with the same mask.
void try_to_answer(std::size_t wave, Lanes lanes) {
  if ((group.waiting[wave] & lanes) != lanes) return;
  Fiber* const first = &group.fibers[wave * group.wave];
  Lanes votes = ~lanes;
  for (Lanes left = lanes; left != 0; left &= left - 1) {
    const int lane = std::countr_zero(left);
    if (first[lane].lanes != lanes) return;
    if (first[lane].value != 0) votes |= Lanes{1} << lane;
  }
  for (Lanes left = lanes; left != 0; left &= left - 1) {
    Fiber& fiber = first[std::countr_zero(left)];
    const bool takes_part = fiber.from < group.wave && (lanes >> fiber.from & 1) != 0;
    fiber.answer = {votes, takes_part ? first[fiber.from].value : 0xbadbad};
    fiber.state = Fiber::State::ready;
  }
  group.waiting[wave] &= ~lanes;
}

EmulatedThread::Exchanged exchange(Lanes lanes, unsigned value, unsigned from) {
  Fiber& fiber = group.fibers[group.running];
  fiber.lanes = lanes;
  fiber.value = value;
  fiber.from = from;
  fiber.state = Fiber::State::at_exchange;
  group.waiting[group.running / group.wave] |= Lanes{1} << fiber.thread.lane;
  try_to_answer(group.running / group.wave, lanes);
  if (fiber.state != Fiber::State::ready) suspend(fiber.state);
  return fiber.answer;
}

void barrier() { suspend(Fiber::State::at_barrier); }

unsigned long long read_clock() {
  const std::chrono::nanoseconds now = std::chrono::steady_clock::now().time_since_epoch();
  return now.count() / (1'000'000 / kEmulatedKilohertz);
}

bool run_fibers() {
  using enum Fiber::State;
  const std::span fibers(group.fibers.data(), group.size);
  const auto any = [&](Fiber::State state) {
    return std::ranges::find(fibers, state, &Fiber::state) != fibers.end();
  };
  for (Fiber& fiber : fibers) fiber.state = ready;
  while (any(ready)) {
    for (group.running = 0; group.running < group.size; ++group.running) {
      if (fibers[group.running].state == ready) resume();
    }
    if (any(ready) || any(at_exchange)) continue;
    for (Fiber& fiber : fibers) {
      if (fiber.state == at_barrier) fiber.state = ready;
    }
  }
  return !any(at_exchange);
}

bool run_group(EmulatedThread::Index index) {
  for (Fiber& fiber : std::span(group.fibers.data(), group.size)) {
    fiber.thread.group = index;
    if (group.kernel->cooperates) continue;
    *group.kernel->current = &fiber.thread;
    group.kernel->run(group.parameters);
  }
  return !group.kernel->cooperates || run_fibers();
}

}  // namespace

bool run_grid(const EmulatedKernel& kernel, const GroupCounts& groups, const GroupCounts& size,
              unsigned wave, void** parameters) {
  group.kernel = &kernel;
  group.parameters = parameters;
  group.wave = wave;
  group.size = std::size_t{size[0]} * size[1] * size[2];
  for (unsigned at = 0; at < group.size; ++at) {
    group.fibers.at(at).thread = {
        .group = {},
        .thread = {at % size[0], at / size[0] % size[1], at / size[0] / size[1]},
        .groups = {groups[0], groups[1], groups[2]},
        .group_size = {size[0], size[1], size[2]},
        .lane = at % wave,
        .arguments = kernel.sizes[0] != 0 ? parameters[0] : nullptr,
        .exchange = exchange,
        .barrier = barrier,
        .clock = read_clock};
  }
  for (unsigned z = 0; z < groups[2]; ++z) {
    for (unsigned y = 0; y < groups[1]; ++y) {
      for (unsigned x = 0; x < groups[0]; ++x) {
        if (!run_group({x, y, z})) return false;
      }
    }
  }
  return true;
}

}  // namespace plait::test
