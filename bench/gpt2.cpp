// One token of the example's GPT-2 124M, with random weights, from the host's token to the next
// one's arrival there.
#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>
#include <span>

#include <plait/ops.hpp>

#include "embedded/torch_gpt2.hpp"
#include "model.hpp"
#include "peers.hpp"

namespace plait::bench::gpt2_rows {
namespace {

constexpr int kCached = 128;

gpt2::Model random_model(const Device& device, DType precision, Bounds bounds = Bounds::report) {
  const AnyBuffer noise = device.buffer(DType::f32, {gpt2::Config().vocabulary * 768});
  fill_randomly(noise);
  std::int64_t first = 0;
  const auto weights = [&](const std::string& name, const Shape& shape) {
    const bool gain = name.find("ln_") != std::string::npos && name.ends_with("weight");
    AnyBuffer tensor = device.buffer(DType::f32, shape, {.zeroed = false});
    const std::size_t start = std::min<std::size_t>(first += 4096, noise.size() - tensor.size());
    Commands list = device.commands();
    ops::multiply_add(list, noise.slice(start, tensor.size()).reshape(shape), 0.02, gain, tensor);
    list.submit();
    return tensor;
  };
  return {device, {}, weights, {.precision = precision, .bounds = bounds}};
}

// In microseconds, for models that take turns. The last token of a whole prompt must give the same
// logits.
std::vector<double> time_tokens(std::span<gpt2::Model> models) {
  std::vector<gpt2::Token> text(kCached + 1), next(models.size(), -1);
  std::iota(text.begin(), text.end(), 11);
  std::vector<std::vector<float>> expected;
  std::vector<std::function<void()>> calls;
  for (std::size_t at = 0; at < models.size(); ++at) {
    models[at].feed(text);
    expected.push_back(models[at].logits().read());
    calls.emplace_back([&, at] {
      models[at].rewind(kCached);
      models[at].feed(text.back());
      next[at] = models[at].likeliest();
    });
  }
  std::vector<double> times = medians(calls);
  for (std::size_t at = 0; at < models.size(); ++at) {
    const std::vector<float> logits = models[at].logits().read();
    require(std::ranges::equal(logits, expected[at],
                               [](float a, float b) { return std::abs(a - b) < 5e-3; }),
            "the logits of one token differ from a prompt's");
    require(next[at] == std::ranges::max_element(logits) - logits.begin(), "the likeliest token");
  }
  return times;
}

double time_token(const Device& device, DType precision) {
  gpt2::Model model = random_model(device, precision);
  return time_tokens({&model, 1})[0];
}

Row row_of(const Device& device, DType precision) {
  return {fmt::format("GPT-2 124M, {}, one token with {} cached", to_string(precision), kCached),
          "us", time_token(device, precision)};
}

void against_torch(Row row, const char* baseline, Target target, const std::string& expression) {
  row.baseline_name = baseline;
  row.target = target;
  report_against_peer(row, embedded::torch_gpt2(), expression);
}

void report_checked(const Device& device, DType precision) {
  Row row = row_of(Device::open(device.info().id, {.checked = true}), precision);
  row.name += ", checked";
  row.baseline_name = "not in checked mode";
  row.baseline = time_token(device, precision);
  row.target = at_most(2);
  report(row);
}

const Group checked_cuda("cuda", "checked",
                         [](const Device& device) { report_checked(device, DType::f16); });
const Group checked_cpu("cpu", "checked",
                        [](const Device& device) { report_checked(device, DType::f32); });

void report_bounds(const Device& device) {
  if (device.info().software) return;
  const DType precision = device.info().backend == "cpu" ? DType::f32 : DType::f16;
  std::array models = {random_model(device, precision),
                       random_model(device, precision, Bounds::unchecked)};
  const std::vector<double> times = time_tokens(models);
  report({"one token of GPT-2 124M", "us", times[0], "unchecked", times[1], at_most(1.05)});
}

const Group bounds_cuda("cuda", "bounds-gpt2", report_bounds);
const Group bounds_vulkan("vulkan", "bounds-gpt2", report_bounds);
const Group bounds_webgpu("webgpu", "bounds-gpt2", report_bounds);
const Group bounds_rocm("rocm", "bounds-gpt2", report_bounds);
const Group bounds_d3d12("d3d12", "bounds-gpt2", report_bounds);
const Group bounds_cpu("cpu", "bounds-gpt2", report_bounds);

const Group cuda("cuda", "gpt2", [](const Device& plain) {
  const Device device = Device::open(plain.info().id);
  constexpr const char* kGraph = "PyTorch, a CUDA graph";
  against_torch(row_of(device, DType::f16), kGraph, faster(2), "on_gpu(torch.float16)");
  against_torch(row_of(device, DType::f32), kGraph, {}, "on_gpu(torch.float32)");
});

const Group compiled("cuda", "compiled-gpt2", [](const Device& plain) {
  against_torch(row_of(Device::open(plain.info().id), DType::f16), "torch.compile, a CUDA graph",
                faster(3), "compiled_on_gpu(torch.float16)");
});

const Group vulkan("vulkan", "gpt2", [](const Device& device) {
  if (!device.info().software) report(row_of(device, DType::f16));
});

const Group cpu("cpu", "gpt2", [](const Device& device) {
  const Row half = row_of(device, DType::f16);  // Before PyTorch's threads start to spin.
  against_torch(row_of(device, DType::f32), "PyTorch", faster(1.3), "on_cpu()");
  report(half);
});

void report_profiled(const Device& device) {
  if (device.info().software) return;
  const DType precision = device.info().backend == "cpu" ? DType::f32 : DType::f16;
  const Device profiled = Device::open(device.info().id, {.profile = true});
  Row row = row_of(profiled, precision);
  const Profile seen = profile(profiled);
  require(seen.busy.count() > 0 && seen.rows.size() > 4, "the profile has no kernels");
  row.name += ", profiled";
  row.baseline_name = "not profiled";
  row.baseline = time_token(device, precision);
  row.target = at_most(1.2);
  report(row);
}

const Group profiled_cuda("cuda", "profiled", report_profiled);
const Group profiled_vulkan("vulkan", "profiled", report_profiled);
const Group profiled_cpu("cpu", "profiled", report_profiled);

}  // namespace
}  // namespace plait::bench::gpt2_rows
