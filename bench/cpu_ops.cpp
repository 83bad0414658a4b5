// The CPU's fast paths: against NumKong, OpenBLAS and PyTorch, and on awkward views against aligned
// ones.
#include <fmt/format.h>
#include <sched.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cmath>
#include <numeric>

#include <plait/ops.hpp>

#include "embedded/peer_cpu_ops.hpp"
#include "peers.hpp"

namespace plait::bench::cpu_ops_rows {
namespace {

constexpr std::int64_t kSide = 2048;

AnyBuffer random_buffer(const Device& device, DType type, const Shape& shape, unsigned seed) {
  const AnyBuffer buffer = device.buffer(type, shape);
  fill_randomly(buffer, seed);
  return buffer;
}

std::vector<double> last_row(const AnyBuffer& matrix) {
  const auto values = matrix.device().buffer<double>(matrix.shape()[1]);
  Commands list = matrix.device().commands();
  ops::cast(list, matrix.slice(matrix.shape()[0] - 1, 1), values.reshape({1, values.size()}));
  list.submit();
  return values.read();
}

double dot_of(const std::vector<double>& a, const std::vector<double>& b) {
  return std::inner_product(a.begin(), a.end(), b.begin(), 0.0);
}

// The last element of `out` is of the last rows of `a` and `b`.
void check_last(const AnyBuffer& a, const AnyBuffer& b, const AnyBuffer& out, bool cosine) {
  const std::vector<double> x = last_row(a), y = last_row(b);
  const double lengths = std::sqrt(dot_of(x, x) * dot_of(y, y));
  const double wanted = cosine ? 1 - dot_of(x, y) / lengths : dot_of(x, y);
  const double rounding = size_of(out.dtype()) == 2 ? std::abs(wanted) / 128 : 0;
  require(std::abs(last_row(out).back() - wanted) <= 1e-5 * (cosine ? 1 : lengths) + rounding,
          "a product's last element");
}

// The thread pool has as many threads as the process may use, so this runs in a child.
double on_one_thread(const std::function<double(const Device&)>& measure) {
  std::array<int, 2> ends = {};
  require(pipe(ends.data()) == 0, "making a pipe");
  double figure = 0;
  const pid_t child = fork();
  if (child == 0) {
    cpu_set_t one = {};
    CPU_SET(sched_getcpu(), &one);
    try {
      require(sched_setaffinity(0, sizeof one, &one) == 0, "keeping to one processor");
      figure = measure(Device::open("cpu", {.fuse = false}));
      _exit(write(ends[1], &figure, sizeof figure) > 0 ? 0 : 1);
    } catch (const std::exception& error) {
      fmt::print(stderr, "{}\n", error.what());
      _exit(1);
    }
  }
  close(ends[1]);
  const bool answered = read(ends[0], &figure, sizeof figure) == sizeof figure;
  close(ends[0]);
  waitpid(child, nullptr, 0);
  require(answered, "the run on one thread");
  return figure;
}

// Few enough rows for the second cache, and enough that neither side's call counts for much.
void run_distances(const Device& /*device*/) {
  for (const DType type : {DType::f16, DType::bf16, DType::i8}) {
    const std::int64_t rows = type == DType::i8 ? 256 : 128;
    for (const int variant : {0, 1, 2, 3}) {
      const bool cosine = variant >= 2, paired = variant % 2 == 0;
      const double time = on_one_thread([&](const Device& device) {
        const AnyBuffer a = random_buffer(device, type, {rows, kSide}, 1);
        const AnyBuffer b = random_buffer(device, type, {paired ? rows : 1, kSide}, 2);
        const AnyBuffer out =
            device.buffer(type == DType::i8 && !cosine ? DType::i32 : DType::f32, {rows});
        Commands list = device.commands();
        const auto ten_calls = [&] {
          for (int call = 0; call < 10; ++call) (cosine ? ops::cosine : ops::dot)(list, a, b, out);
          list.submit().wait();
        };
        const double each = medians({ten_calls})[0] / 10;
        check_last(a, b, out.reshape({1, rows}), cosine);
        return each;
      });
      report_against_peer(
          {fmt::format("{} {}, 2,048 wide, {}, one thread", to_string(type),
                       cosine ? "cosine" : "dot", paired ? "pairs" : "one to many"),
           "ns/vector", 1000 * time / rows, "NumKong", 0, faster(1)},
          embedded::peer_cpu_ops(),
          fmt::format("1000 * numkong('{}', '{}', {}, {}, {:d}) / {}", cosine ? "angular" : "dot",
                      to_string(type), rows, kSide, paired, rows));
    }
  }
}

struct Views {
  AnyBuffer a, b, out;

  std::int64_t rows() const { return a.shape()[0]; }
  AnyBuffer query() const { return b.view({a.shape()[1]}, {1}); }
  /// One element for each row, which ends where `out` does.
  AnyBuffer column() const {
    const Shape strides = out.strides();
    const std::int64_t last = (rows() - 1) * strides[0] + (out.shape()[1] - 1) * strides[1];
    return out.view({rows()}, {1}, last - (rows() - 1));
  }
};

// The layouts take turns, since a shared machine's speed drifts. They share one output, so each
// runs once more to be checked.
std::vector<double> time_layouts(const std::vector<Views>& layouts,
                                 void (*record)(Commands&, const Views&),
                                 const std::function<void(const Views&)>& check) {
  Commands list = layouts[0].a.device().commands();
  std::vector<std::function<void()>> calls;
  calls.reserve(layouts.size());
  for (const Views& views : layouts) {
    calls.emplace_back([&] {
      record(list, views);
      list.submit().wait();
    });
  }
  std::vector<double> times = medians(calls, 15, 3);
  for (std::size_t index = 0; index < layouts.size(); ++index) {
    calls[index]();
    check(layouts[index]);
  }
  return times;
}

void run_products(const Device& device) {
  const bool has_amx = device.info().capabilities.enabled.contains(Capability::amx);
  for (const DType type : {DType::f32, DType::bf16}) {
    const AnyBuffer a = random_buffer(device, type, {kSide, kSide}, 1);
    const AnyBuffer b = random_buffer(device, type, {kSide, kSide}, 2);
    const AnyBuffer out = device.buffer(type, {kSide, kSide});
    const auto odd = [](const AnyBuffer& x) {
      return x.view({kSide - 3, kSide - 3}, {kSide - 1, 1}, 1);
    };
    const std::vector<double> times = time_layouts(
        {{a, b, out}, {odd(a), odd(b), odd(out)}, {a.transpose({1, 0}), b.transpose({1, 0}), out}},
        [](Commands& list, const Views& v) { ops::matmul(list, v.a, v.b, v.out); },
        [](const Views& v) { check_last(v.a, v.b.transpose({1, 0}), v.out, false); });
    const double time = times[0];

    const std::string name = fmt::format("2048^3 product, {}", to_string(type));
    const bool wide = type == DType::f32;
    report_against_peer({fmt::format("{}{} ({:.2f} TFLOP/s)", name, !wide && has_amx ? ", AMX" : "",
                                     2e-6 * kSide * kSide * kSide / time),
                         "us", time, wide ? "NumPy" : "PyTorch", 0,
                         wide      ? faster(0.8)
                         : has_amx ? faster(0.6)
                                   : Target{}},
                        embedded::peer_cpu_ops(),
                        fmt::format("{}_product({})", wide ? "numpy" : "torch", kSide));
    report({name + ", odd", "us", times[1], "aligned", time, at_most(2)});
    report({name + ", columns", "us", times[2], "aligned", time, at_most(2)});
  }
}

struct Streaming {
  const char* name;
  void (*record)(Commands&, const Views&);
  /// The last element of the output, from the last rows of a and b, and the query.
  double (*last)(const std::vector<double>& a, const std::vector<double>& b,
                 const std::vector<double>& query);
};

using Numbers = const std::vector<double>&;

const auto kStreaming = std::to_array<Streaming>({
    {"add", [](Commands& list, const Views& v) { ops::add(list, v.a, v.b, v.out); },
     [](Numbers a, Numbers b, Numbers) { return a.back() + b.back(); }},
    {"sums of rows", [](Commands& list, const Views& v) { ops::sum(list, v.a, 1, v.column()); },
     [](Numbers a, Numbers, Numbers) { return std::accumulate(a.begin(), a.end(), 0.0); }},
    {"prefix sums of rows",
     [](Commands& list, const Views& v) { ops::prefix_sum(list, v.a, 1, v.out); },
     [](Numbers a, Numbers, Numbers) { return std::accumulate(a.begin(), a.end(), 0.0); }},
    {"softmax", [](Commands& list, const Views& v) { ops::softmax(list, v.a, v.out); },
     [](Numbers a, Numbers, Numbers) {
       return 1 / std::accumulate(a.begin(), a.end(), 0.0, [&](double sum, double x) {
                return sum + std::exp(x - a.back());
              });
     }},
    {"RMS norm", [](Commands& list, const Views& v) { ops::rms_norm(list, v.a, v.query(), v.out); },
     [](Numbers a, Numbers, Numbers q) {
       return a.back() * q.back() / std::sqrt(dot_of(a, a) / static_cast<double>(a.size()) + 1e-5);
     }},
    {"matrix-vector",
     [](Commands& list, const Views& v) { ops::matvec(list, v.a, v.query(), v.column()); },
     [](Numbers a, Numbers, Numbers q) { return dot_of(a, q); }},
    {"cosine of rows",
     [](Commands& list, const Views& v) { ops::cosine(list, v.a, v.query(), v.column()); },
     [](Numbers a, Numbers, Numbers q) {
       return 1 - dot_of(a, q) / std::sqrt(dot_of(a, a) * dot_of(q, q));
     }},
});

void check_last(const Streaming& what, const Views& v) {
  const double wanted =
      what.last(last_row(v.a), last_row(v.b), last_row(v.query().reshape({1, v.a.shape()[1]})));
  require(std::abs(last_row(v.out).back() - wanted) <= 2e-3 * std::abs(wanted) + 1e-6, what.name);
}

void run_views(const Device& device) {
  constexpr std::int64_t kRows = 4096, kRow = 4096, kRoom = kRows * (kRow + 130);
  for (const DType type : {DType::f32, DType::f16}) {
    const Views all = {random_buffer(device, type, {kRoom}, 1),
                       random_buffer(device, type, {kRoom}, 2), device.buffer(type, {kRoom})};
    const auto views = [&](const Shape& shape, const Shape& strides, std::int64_t offset) {
      return Views{all.a.view(shape, strides, offset), all.b.view(shape, strides, offset),
                   all.out.view(shape, strides, offset)};
    };
    const std::vector<Views> layouts = {
        views({kRows, kRow}, {kRow, 1}, 0), views({kRows - 1, kRow - 3}, {kRow - 3, 1}, 1),
        views({kRows, kRow - 96}, {kRow + 129, 1}, 3), views({kRows, kRow}, {1, kRows}, 0)};
    constexpr std::array kNames = {"aligned", "odd", "gaps", "columns"};
    for (const Streaming& what : kStreaming) {
      const std::vector<double> times =
          time_layouts(layouts, what.record, [&](const Views& v) { check_last(what, v); });
      // For each GB of one input.
      const auto pace = [&](std::size_t index) {
        return times[index] / (static_cast<double>(layouts[index].a.size_bytes()) / 1e9);
      };
      for (std::size_t index = 1; index < layouts.size(); ++index) {
        report({fmt::format("{}, {}, {}", what.name, to_string(type), kNames[index]), "us/GB",
                pace(index), kNames[0], pace(0), at_most(2)});
      }
    }
  }
}

const Group kDistances("cpu", "distances", run_distances);
const Group kProducts("cpu", "products", run_products);
const Group kViews("cpu", "views", run_views);

}  // namespace
}  // namespace plait::bench::cpu_ops_rows
