// Random nests of loops, against the same commands unrolled into a plain list. A model on the host
// says how many turns each loop takes.
#include <algorithm>
#include <random>

#include <plait/ops.hpp>

#include "conformance/fixture.hpp"

namespace plait::test {
namespace {

PLAIT_SUITE(RandomLoops);

// The memory has two halves of data, then the counts of an indirect grid, then a counter for each
// depth.
constexpr uint32_t kHalf = 8, kCounts = 2 * kHalf, kCounters = kCounts + 3, kDepth = 3;
constexpr uint32_t kWords = kCounters + kDepth;

struct Statement {
  enum Kind {
    mix,
    copy,
    fill,
    multiply,
    through_temporary,
    add,
    indirect_add,
    upload,
    when,
    repeat
  };

  Kind kind;
  uint32_t from = 0, to = 0, count = 1, value = 0;  // A loop tests `from`, at most `value` times.
  std::vector<Statement> body = {};
};
using Statements = std::vector<Statement>;

class Generator {
 public:
  explicit Generator(uint32_t seed) : random_(seed) {}

  Statements block(uint32_t depth) {
    Statements all;
    for (uint32_t left = 1 + below(depth == 0 ? 6 : 4); left > 0; --left) {
      depth < kDepth&& below(depth + 2) == 0 ? add_loop(all, depth) : all.push_back(plain());
    }
    return all;
  }

 private:
  uint32_t below(uint32_t end) { return random_() % end; }

  Statement plain() {
    if (below(10) == 0) return {Statement::fill, 0, kCounts, 1, below(2)};
    const auto kind =
        below(40) == 0 ? Statement::upload : Statement::Kind(below(Statement::upload));
    const uint32_t count = 1 + below(kHalf);
    const uint32_t half = below(2);
    return {kind, half * kHalf + below(kHalf - count + 1),
            (1 - half) * kHalf + below(kHalf - count + 1), count, below(3) == 0 ? 0 : below(1000)};
  }

  void add_loop(Statements& all, uint32_t depth) {
    Statement loop = {Statement::repeat, below(kWords), 0, 1, below(5), block(depth + 1)};
    if (const uint32_t form = below(4); form == 0) {
      loop.kind = Statement::when;
      loop.value = 1;
    } else if (form != 1) {
      loop.from = kCounters + depth;
      loop.value = below(2) == 0 ? 40 : below(12);
      all.push_back({Statement::fill, 0, loop.from, 1, below(depth == 0 ? 14 : 7)});
      loop.body.insert(loop.body.begin() + below(static_cast<uint32_t>(loop.body.size()) + 1),
                       {Statement::add, 0, loop.from, 1, 0xffffffff});
    }
    all.push_back(std::move(loop));
  }

  std::mt19937 random_;
};

void model(const Statement& own, std::vector<uint32_t>& memory) {
  for (uint32_t at = 0; at < own.count; ++at) {
    const uint32_t x = memory[own.from + at];
    uint32_t& y = memory[own.to + at];
    if (own.kind == Statement::mix) y = 3 * y + x + own.value;
    if (own.kind == Statement::copy) y = x;
    if (own.kind == Statement::fill || own.kind == Statement::upload) y = own.value;
    if (own.kind == Statement::multiply) y *= x;
    if (own.kind == Statement::through_temporary) y = 3 * y + x + 1 + own.value;
    if (own.kind == Statement::add) y += own.value;
    if (own.kind == Statement::indirect_add && memory[kCounts] != 0) y += own.value;
  }
}

struct Writer {
  void write(const Statement& own) {
    const auto x = memory.slice(own.from, own.count);
    const auto y = memory.slice(own.to, own.count);
    const Grid grid = threads(own.count);
    if (own.kind == Statement::mix) list.dispatch(mix, grid, x, y, own.value);
    if (own.kind == Statement::copy) list.copy(x, y);
    if (own.kind == Statement::fill) list.fill(y, own.value);
    if (own.kind == Statement::upload) list.upload(std::vector(own.count, own.value), y);
    if (own.kind == Statement::multiply) {
      const auto product = y.reinterpret<std::int32_t>();
      ops::multiply(list, x.reinterpret<std::int32_t>(), product, product);
    }
    if (own.kind == Statement::add) list.dispatch(add, grid, y, own.value);
    if (own.kind == Statement::indirect_add) {
      list.dispatch(add, indirect(memory.slice(kCounts, 3), grid), y, own.value);
    }
    if (own.kind == Statement::through_temporary) {
      const auto between = list.temporary<uint32_t>({own.count});
      list.dispatch(next, grid, x, between);
      list.dispatch(mix, grid, between, y, own.value);
    }
    if (own.kind == Statement::when) list.when(x, [&] { write_all(own.body); });
    if (own.kind == Statement::repeat)
      list.repeat_while(x, own.value, [&] { write_all(own.body); });
  }

  void write_all(const Statements& all) {
    for (const Statement& own : all) write(own);
  }

  void write_unrolled(const Statements& all, std::vector<uint32_t>& state) {
    for (const Statement& own : all) {
      if (own.kind < Statement::when) {
        write(own);
        model(own, state);
        continue;
      }
      for (uint32_t turn = 0; turn < own.value && state[own.from] != 0; ++turn) {
        write_unrolled(own.body, state);
      }
    }
  }

  Commands list;
  Buffer<uint32_t> memory;
  Kernel mix, next, add;
};

TEST_P(RandomLoops, GiveWhatTheUnrolledListGives) {
  const Device checked = Device::open(device.info().id, {.checked = true});
  for (uint32_t seed = 0; seed < 40; ++seed) {
    SCOPED_TRACE(testing::Message() << "seed " << seed);
    const Device& own = seed % 8 == 7 ? checked : device;
    const Statements all = Generator(seed).block(0);
    std::vector<uint32_t> state = iota(kWords);
    std::fill_n(&state[kCounts], 3, 1);
    const auto writer = [&] {
      return Writer{own.commands(), own.buffer_from(state), common(own, "mix"), common(own, "next"),
                    common(own, "add")};
    };
    Writer looped = writer();
    Writer unrolled = writer();
    looped.write_all(all);
    unrolled.write_unrolled(all, state);
    if (seed % 2 == 0) {
      looped.list.submit();
    } else {
      Program program = looped.list.finish();
      program.submit();
      const auto moved = own.buffer<uint32_t>(kWords + 1).slice(1, kWords);
      looped.list.copy(looped.memory, moved);
      looped.list.submit();
      program.rebind({{std::exchange(looped.memory, moved), moved}});
      for (int again = 0; again < 2; ++again) {
        program.submit();
        unrolled.write_unrolled(all, state);
      }
    }
    unrolled.list.submit();
    ASSERT_EQ(unrolled.memory.read(), state);
    ASSERT_EQ(looped.memory.read(), state);
  }
}

}  // namespace
}  // namespace plait::test
