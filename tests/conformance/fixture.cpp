#include "conformance/fixture.hpp"

#include <cstdio>
#include <cstdlib>
#include <map>
#include <numeric>
#include <sstream>

#include "common/system.hpp"
#include "embedded/common.hpp"

namespace plait::test {
namespace {

constexpr std::string_view kPathPrefix = "cpu_";

struct Opened {
  Device device;
  std::map<std::string, Library, std::less<>> libraries;
};

Opened& opened(const std::string& backend) {
  static auto* const all = new std::map<std::string, Opened>;
  Opened& own = (*all)[backend];
  if (!own.device) own.device = open_device(backend);
  return own;
}

bool is_present(const std::string& name) {
  try {
    Device::open(name);
    return true;
  } catch (const Error&) {
    return false;
  }
}

std::vector<std::string> choose_backends() {
  const char* plugin = std::getenv("PLAIT_TEST_PLUGIN");
  if (const std::string fault = plugin != nullptr ? load_plugin(plugin) : ""; !fault.empty()) {
    std::fprintf(stderr, "PLAIT_TEST_PLUGIN: %s\n", fault.c_str());
    std::exit(1);
  }
  std::vector<std::string> chosen;
  const char* listed = std::getenv("PLAIT_TEST_DEVICES");
  if (listed == nullptr) {
    for (const BackendInfo& backend : backends()) {
      if (backend.available) chosen.push_back(backend.name);
    }
    return chosen;
  }
  std::istringstream names(listed);
  for (std::string name; std::getline(names, name, ',');) {
    if (name == "cpu_paths") {
      for (const Capability last : cpu_capabilities().enabled) {
        chosen.push_back(std::string(kPathPrefix).append(to_string(last)));
      }
      chosen.pop_back();
      continue;
    }
    const bool optional = name.ends_with('?');
    if (optional) name.pop_back();
    if (!optional || is_present(name)) chosen.push_back(name);
  }
  return chosen;
}

}  // namespace

Device open_device(const std::string& name) {
  if (!name.starts_with(kPathPrefix)) return Device::open(name);
  const std::uint64_t last = Capabilities::parse(name.substr(kPathPrefix.size())).bits();
  return Device::open("cpu", {.capabilities = Capabilities::from_bits(2 * last - 1)});
}

const std::vector<std::string>& backends_under_test() {
  static const std::vector<std::string> chosen = choose_backends();
  return chosen;
}

void Conformance::SetUp() { device = opened(GetParam()).device; }

void Conformance::TearDown() {
  if (device) device.synchronize();
}

Kernel Conformance::kernel(std::string_view source, std::string_view name,
                           std::vector<Constant> constants) const {
  auto& libraries = opened(GetParam()).libraries;
  auto found = libraries.find(source);
  if (found == libraries.end()) found = libraries.emplace(source, device.compile(source)).first;
  return found->second.kernel(name, std::move(constants));
}

Kernel Conformance::common(std::string_view name) const { return kernel(embedded::common(), name); }

Kernel Conformance::common(const Device& other, std::string_view name) {
  return other.compile(embedded::common()).kernel(name);
}

std::vector<uint32_t> iota(std::size_t count, uint32_t first) {
  std::vector<uint32_t> values(count);
  std::iota(values.begin(), values.end(), first);
  return values;
}

}  // namespace plait::test
