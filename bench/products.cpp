// Products and distances on a GPU: against PyTorch, and on awkward views against aligned ones.
#include <fmt/format.h>

#include <cmath>
#include <numeric>

#include <plait/ops.hpp>

#include "embedded/peer_torch_products.hpp"
#include "peers.hpp"

namespace plait::bench::products_rows {
namespace {

using ops::Metric;
using std::int64_t;

constexpr int64_t kCount = int64_t{1} << 28;
constexpr int64_t kSide = 4096;

std::vector<float> last_row(const AnyBuffer& matrix) {
  const int64_t length = matrix.shape()[1];
  const auto values = matrix.device().buffer<float>(length);
  Commands list = matrix.device().commands();
  ops::cast(list, matrix.slice(matrix.shape()[0] - 1, 1), values.reshape({1, length}));
  list.submit();
  return values.read();
}

double dot_of(const std::vector<float>& a, const std::vector<float>& b) {
  return std::inner_product(a.begin(), a.end(), b.begin(), 0.0, std::plus(),
                            std::multiplies<double>());
}

// Where a matrix lies in its buffer.
struct Layout {
  int64_t rows, columns, row_stride, column_stride = 1, offset = 0;
};

class Bench {
 public:
  Bench(const Device& device, DType type, int64_t count)
      : device_(device), a_(device.buffer(type, {count})), b_(device.buffer(type, {count})) {
    fill_randomly(a_, 1);
    fill_randomly(b_, 2);
  }

  // Microseconds for every row of one matrix against every row of the other. Checks the last pair.
  double time(const Layout& first, const Layout& second, Metric metric = Metric::dot) const {
    const AnyBuffer a = view(a_, first);
    const AnyBuffer b = view(b_, second);
    const DType type = a.dtype() == DType::i8 ? DType::i32 : a.dtype();
    const AnyBuffer out =
        device_.buffer(metric == Metric::dot ? type : DType::f32, {first.rows, second.rows});
    const double taken =
        back_to_back(device_, [&](Commands& list) { ops::distances(list, a, b, out, metric); });
    const std::vector<float> x = last_row(a);
    const std::vector<float> y = last_row(b);
    const auto [xy, xx, yy] = std::tuple(dot_of(x, y), dot_of(x, x), dot_of(y, y));
    const double wanted = metric == Metric::dot      ? xy
                          : metric == Metric::cosine ? 1 - xy / std::sqrt(xx * yy)
                                                     : xx + yy - 2 * xy;
    const double slack = out.element_bytes() == 2
                             ? 4e-3 * std::abs(wanted) + 0.01
                             : 1e-4 * std::abs(wanted) + 1e-3 * (metric == Metric::dot);
    require(std::abs(last_row(out).back() - wanted) <= slack, "the last distance");
    return taken;
  }

  double time_long_dot() const {
    const auto out = device_.buffer<float>(1);
    const double taken =
        back_to_back(device_, [&](Commands& list) { ops::dot(list, a_, b_, out); });
    const auto part = [&](std::size_t count) {
      return dot_of(a_.slice(0, count).as<float>().read(), b_.slice(0, count).as<float>().read());
    };
    const std::size_t periods = a_.size() / kRandomPeriod;
    const double wanted =
        part(kRandomPeriod) * static_cast<double>(periods) + part(a_.size() % kRandomPeriod);
    require(std::abs(out.read()[0] - wanted) < 1 + 1e-5 * std::abs(wanted), "the dot product");
    return taken;
  }

 private:
  static AnyBuffer view(const AnyBuffer& buffer, const Layout& at) {
    return buffer.view({at.rows, at.columns}, {at.row_stride, at.column_stride}, at.offset);
  }

  Device device_;
  AnyBuffer a_, b_;
};

constexpr Layout kRows = {kCount / kSide, kSide, kSide};
constexpr Layout kQuery = {1, kSide, kSide};
constexpr Layout kSquare = {kSide, kSide, kSide};
constexpr Layout kTurned = {kSide, kSide, 1, kSide};
constexpr Layout kOdd = {kSide - 1, kSide - 3, kSide - 3, 1, 1};
constexpr double kSquareFlops = 2.0 * kSide * kSide * kSide;

bool is_real_gpu(const Device& device) {
  const bool real = !device.info().software && device.info().max_binding_bytes >= 4 * kCount;
  if (!real) fmt::print(stderr, "  not run: it needs a real GPU that binds 1 GiB\n");
  return real;
}

void against_torch(const std::string& name, double time, Target target, const std::string& call) {
  report_against_peer({name, "us", time, "PyTorch", 0, target}, embedded::peer_torch_products(),
                      call);
}

void run_vectors(const Device& device, bool targets) {
  const auto row = [&](const char* name, double bytes, double time, double target,
                       const char* call) {
    against_torch(fmt::format("{} ({:.2f} TB/s)", name, bytes * kCount / time / 1e6), time,
                  targets ? faster(target) : Target{}, call);
  };
  const Bench singles(device, DType::f32, kCount);
  row("dot, 2^28 f32", 8, singles.time_long_dot(), 0.97, "dot()");
  row("cosine of 65,536 f32 rows and a query", 4, singles.time(kRows, kQuery, Metric::cosine), 7,
      "against_query('f32', True)");
  row("matvec, 65,536 by 4,096 f16", 2, Bench(device, DType::f16, kCount).time(kRows, kQuery), 0.97,
      "against_query('f16', False)");
}

void run_matmul(const Device& device, DType type, const char* peer, Target target) {
  const double time = Bench(device, type, kSide * kSide).time(kSquare, kTurned);
  against_torch(
      fmt::format("matmul, 4096^3 {} ({:.0f} TFLOP/s)", to_string(type), kSquareFlops / time / 1e6),
      time, target, fmt::format("matmul('{}')", peer));
}

void run_against_torch(const Device& device) {
  if (!is_real_gpu(device)) return;
  const bool cuda = device.info().backend == "cuda";
  run_vectors(device, cuda);
  run_matmul(device, DType::f32, "f32", cuda ? Target{} : faster(0.5));
  run_matmul(device, DType::bf16, "bf16", cuda ? faster(0.95) : Target{});
  if (!cuda) run_matmul(device, DType::f16, "bf16", faster(0.25));
}

void run_awkward_vectors(const Device& device, DType type) {
  const Bench bench(device, type, kCount);
  const auto pace = [&](const Layout& rows, const Layout& query) {
    const auto elements =
        static_cast<double>(rows.rows * rows.columns * (rows.column_stride == 2 ? 2 : 1));
    return bench.time(rows, query) / (elements * static_cast<double>(size_of(type)) / 1e9);
  };
  const double aligned = pace(kRows, kQuery);
  const auto row = [&](const char* name, const Layout& rows, int64_t query_offset = 0) {
    report({fmt::format("matvec, {}, {}", to_string(type), name), "us/GB",
            pace(rows, {1, rows.columns, kSide, 1, query_offset}), "aligned", aligned, at_most(2)});
  };
  row("odd", {kRows.rows - 1, kSide - 3, kSide - 3, 1, 1}, 1);
  row("columns", {kRows.rows, kSide, 1, kRows.rows});
  row("odd columns", {kRows.rows - 1, kSide - 3, 1, kRows.rows - 1, 1});
  row("every other element", {kRows.rows / 2, kSide, 2 * kSide, 2});
  row("rows of 128", {kCount / 128, 128, 128});
}

void run_awkward_matrices(const Device& device, DType type) {
  const Bench bench(device, type, kSide * kSide);
  const double aligned = bench.time(kSquare, kTurned);
  const auto row = [&](const char* name, const Layout& a, const Layout& b,
                       Metric metric = Metric::dot) {
    report({fmt::format("4096^3, {}, {}", to_string(type), name), "us", bench.time(a, b, metric),
            "matmul", aligned, metric == Metric::dot ? at_most(2) : Target{}});
  };
  row("b transposed", kSquare, kSquare);
  row("a transposed", kTurned, kTurned);
  row("odd", kOdd, {kOdd.rows, kOdd.columns, 1, kOdd.rows, 1});
  row("cosine", kSquare, kSquare, Metric::cosine);
  row("squared Euclidean", kSquare, kSquare, Metric::squared_euclidean);
}

void run_awkward(const Device& device) {
  if (!is_real_gpu(device)) return;
  for (const DType type : {DType::f32, DType::f16, DType::i8}) run_awkward_vectors(device, type);
  for (const DType type : {DType::f32, DType::f16}) run_awkward_matrices(device, type);
}

const Group kCuda("cuda", "products", run_against_torch);
const Group kVulkan("vulkan", "products", run_against_torch);
const Group kCudaViews("cuda", "product-views", run_awkward);
const Group kVulkanViews("vulkan", "product-views", run_awkward);

}  // namespace
}  // namespace plait::bench::products_rows
