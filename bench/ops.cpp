// The memory-bound operations on a GPU: against PyTorch, and on awkward views against aligned ones.
#include <fmt/format.h>

#include <cmath>
#include <numeric>

#include <plait/ops.hpp>

#include "embedded/peer_torch_ops.hpp"
#include "peers.hpp"

namespace plait::bench::ops_rows {
namespace {

constexpr std::int64_t kCount = std::int64_t{1} << 28;
constexpr std::int64_t kRow = 4096;

struct Views {
  AnyBuffer a, b, out, weight;
};

// Row `row` of a matrix.
std::vector<double> read_row(const AnyBuffer& matrix, std::int64_t row) {
  const Device device = matrix.device();
  const auto values = device.buffer<float>(matrix.shape()[1]);
  Commands list = device.commands();
  ops::cast(list, matrix.slice(row, 1), values.reshape({1, values.size()}));
  list.submit();
  const std::vector<float> read = values.read();
  return {read.begin(), read.end()};
}

double total(const std::vector<double>& values) {
  return std::accumulate(values.begin(), values.end(), 0.0);
}

struct Case {
  const char* name;
  int passes;  // Over the elements: the least that it has to read and write.
  Target target;
  void (*record)(Commands&, const Views&);
  // The last element of the output, from the last rows of a and b and the weights.
  double (*last)(const std::vector<double>& a, const std::vector<double>& b,
                 const std::vector<double>& w);
};

using Numbers = const std::vector<double>&;

const Case kAdd = {"add", 3, faster(0.97),
                   [](Commands& list, const Views& v) { ops::add(list, v.a, v.b, v.out); },
                   [](Numbers a, Numbers b, Numbers) { return a.back() + b.back(); }};
const Case kSoftmax = {"softmax", 2, faster(1.1),
                       [](Commands& list, const Views& v) { ops::softmax(list, v.a, v.out); },
                       [](Numbers a, Numbers, Numbers) {
                         double sum = 0;
                         for (const double x : a) sum += std::exp(x);
                         return std::exp(a.back()) / sum;
                       }};
const Case kLayerNorm = {
    "layer norm", 2, faster(1.1),
    [](Commands& list, const Views& v) { ops::layer_norm(list, v.a, v.weight, v.weight, v.out); },
    [](Numbers a, Numbers, Numbers w) {
      const auto count = static_cast<double>(a.size());
      const double mean = total(a) / count;
      const double square = std::inner_product(a.begin(), a.end(), a.begin(), 0.0) / count;
      return (a.back() - mean) / std::sqrt(square - mean * mean + 1e-5) * w.back() + w.back();
    }};
const Case kCopy = {"transposing copy", 2, faster(2),
                    [](Commands& list, const Views& v) { ops::copy(list, v.a, v.out); },
                    [](Numbers a, Numbers, Numbers) { return a.back(); }};
const Case kRowSums = {"sums of rows",
                       1,
                       {},
                       [](Commands& list, const Views& v) {
                         const auto [rows, columns] = std::pair(v.a.shape()[0], v.a.shape()[1]);
                         ops::sum(list, v.a, 1, v.out.subview({0, columns - 1}, {rows, 1}));
                       },
                       [](Numbers a, Numbers, Numbers) { return total(a); }};
const Case kRowScans = {
    "prefix sums of rows",
    2,
    {},
    [](Commands& list, const Views& v) { ops::prefix_sum(list, v.a, 1, v.out); },
    [](Numbers a, Numbers, Numbers) { return total(a); }};

class Bench {
 public:
  Bench(const Device& device, DType type) : device_(device) {
    for (AnyBuffer* view : {&all_.a, &all_.b, &all_.out}) *view = device.buffer(type, {kCount});
    all_.weight = device.buffer(type, {4 * kRow});
    fill_randomly(all_.a, 1);
    fill_randomly(all_.b, 2);
    fill_randomly(all_.weight, 3);
  }

  const Views& flat() const { return all_; }
  Views views(const Shape& shape, const Shape& strides, std::int64_t offset = 0) const {
    return {all_.a.view(shape, strides, offset), all_.b.view(shape, strides, offset),
            all_.out.view(shape, strides, offset), all_.weight.slice(0, shape[1])};
  }
  Views aligned() const { return views({kCount / kRow, kRow}, {kRow, 1}); }

  // Microseconds for each GB touched.
  double pace(const Case& what, const Views& v) const {
    const double time = back_to_back(device_, [&](Commands& list) { what.record(list, v); });
    const std::int64_t row = v.a.shape()[0] - 1;
    const double wanted = what.last(read_row(v.a, row), read_row(v.b, row),
                                    read_row(v.weight.reshape({1, v.weight.size()}), 0));
    const double tolerance = v.a.dtype() == DType::f32 ? 1e-4 : 2e-3;
    require(std::abs(read_row(v.out, row).back() - wanted) <= tolerance * (std::abs(wanted) + 1e-4),
            what.name);
    return time / (static_cast<double>(v.a.size_bytes()) * what.passes / 1e9);
  }

 private:
  Device device_;
  Views all_;
};

void against_torch(const char* name, double pace, int passes, Target target) {
  const double gigabytes = static_cast<double>(kCount) * sizeof(float) * passes / 1e9;
  report_against_peer({fmt::format("{}, 2^28 f32 ({:.2f} TB/s)", name, 1000 / pace), "us",
                       pace * gigabytes, "PyTorch", 0, target},
                      embedded::peer_torch_ops(), fmt::format("measure('{}')", name));
}

void run_whole(const Device& device, const Views& v, bool targets) {
  constexpr std::size_t kPeriods = kCount / kRandomPeriod;
  const std::vector<float> period = v.a.slice(0, kRandomPeriod).as<float>().read();
  const double wanted =
      std::accumulate(period.begin(), period.end(), 0.0) * kPeriods +
      std::accumulate(period.begin(), period.begin() + kCount % kRandomPeriod, 0.0);
  const AnyBuffer last = v.out.slice(kCount - 1, 1);
  const auto row = [&](const char* name, int passes, double target, const auto& record) {
    last.as<float>().write(std::vector{0.0F});
    const double time = back_to_back(device, record);
    require(std::abs(last.as<float>().read()[0] - wanted) < 1e-5 * std::abs(wanted) + 1, name);
    against_torch(name, time / (4e-9 * kCount * passes), passes,
                  targets ? faster(target) : Target{});
  };
  row("sum", 1, 0.97, [&](Commands& list) { ops::sum(list, v.a, last); });
  row("prefix sum", 2, 0.9, [&](Commands& list) { ops::prefix_sum(list, v.a, 0, v.out); });
}

bool is_large(const Device& device) {
  const DeviceInfo& info = device.info();
  if (!info.software && info.max_binding_bytes >= kCount * sizeof(float)) return true;
  fmt::print(stderr, "  not run: it needs a real GPU that binds 1 GiB\n");
  return false;
}

void run_against_torch(const Device& device) {
  if (!is_large(device)) return;
  const bool targets = device.info().backend == "cuda";
  const Bench bench(device, DType::f32);
  Views square = bench.views({4 * kRow, 4 * kRow}, {4 * kRow, 1});
  square.a = square.a.transpose({1, 0});
  for (const Case* what : {&kAdd, &kSoftmax, &kLayerNorm, &kCopy}) {
    const double pace = bench.pace(*what, what == &kCopy ? square : bench.aligned());
    against_torch(what->name, pace, what->passes, targets ? what->target : Target{});
  }
  run_whole(device, bench.flat(), targets);
}

void run_awkward(const Device& device) {
  if (!is_large(device)) return;
  for (const DType type : {DType::f32, DType::f16}) {
    const Bench bench(device, type);
    const std::int64_t rows = kCount / kRow / 4;
    const Views plain = bench.views({rows, kRow}, {kRow, 1});
    const std::vector<std::pair<const char*, Views>> layouts = {
        {"odd", bench.views({rows - 1, kRow - 3}, {kRow - 3, 1}, 1)},
        {"gaps", bench.views({rows, kRow - 96}, {2 * kRow + 1, 1}, 3)},
        {"columns", bench.views({rows, kRow}, {1, rows})}};
    for (const Case* what : {&kAdd, &kRowSums, &kRowScans, &kSoftmax, &kLayerNorm}) {
      const double aligned = bench.pace(*what, plain);
      for (const auto& [name, views] : layouts) {
        report({fmt::format("{}, {}, {}", what->name, to_string(type), name), "us/GB",
                bench.pace(*what, views), "aligned", aligned, at_most(2)});
      }
    }
  }
}

const Group kCuda("cuda", "ops", run_against_torch);
const Group kCudaViews("cuda", "views", run_awkward);
const Group kVulkan("vulkan", "ops", run_against_torch);

}  // namespace
}  // namespace plait::bench::ops_rows
