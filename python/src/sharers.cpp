#include "sharers.hpp"

#include <map>

#include "binding.hpp"
#include "dlpack.hpp"
#include "hand_over.hpp"

namespace plait::python {
namespace {

// By address, each with what keeps it alive.
using Streams = std::map<void*, std::shared_ptr<void>>;
using StreamsByOrdinal = std::map<std::int64_t, Streams>;

thread_local const StreamsByOrdinal* callers_streams = nullptr;

// For each GPU, a token that its sharers hold. Guarded by the GIL, and never destroyed.
std::map<std::int64_t, std::weak_ptr<void>>& devices_in_use() {
  static auto& tokens = *new std::map<std::int64_t, std::weak_ptr<void>>;
  return tokens;
}

Streams ask_libraries(std::int64_t ordinal, const std::string& only = "") {
  const auto found = nb::cast<nb::dict>(
      call_helper("plait._libraries", "current_streams", nb::make_tuple(ordinal, only)));
  Streams streams;
  for (const auto [number, owner] : found) {
    streams[gpu_stream(nb::cast<std::int64_t>(number))] = share(nb::borrow(owner));
  }
  return streams;
}

std::vector<void*> addresses_of(const Streams& streams) {
  std::vector<void*> addresses;
  for (const auto& [address, owner] : streams) addresses.push_back(address);
  return addresses;
}

std::vector<void*> current_streams(const Device& device) {
  const std::int64_t ordinal = dlpack::place_of(device).second;
  if (callers_streams != nullptr) {
    const auto found = callers_streams->find(ordinal);
    return found != callers_streams->end() ? addresses_of(found->second) : std::vector<void*>();
  }
  std::vector<void*> addresses;
  with_gil([&] { addresses = addresses_of(ask_libraries(ordinal)); });
  return addresses;
}

struct PythonSharer : Sharer {
  Streams kept;
  std::shared_ptr<void> device_token;
};

std::shared_ptr<const Sharer> make_sharer(const Device& device, bool on_host, Streams streams) {
  const auto sharer = std::make_shared<PythonSharer>();
  sharer->on_host = on_host || !has_streams(device);
  sharer->interrupted = signal_has_raised;
  if (!has_streams(device)) return sharer;
  sharer->streams = addresses_of(streams);
  if (streams.contains(every_stream())) return sharer;
  sharer->kept = std::move(streams);
  sharer->current_streams = current_streams;
  std::weak_ptr<void>& token = devices_in_use()[dlpack::place_of(device).second];
  sharer->device_token = token.lock();
  if (!sharer->device_token) token = sharer->device_token = std::make_shared<char>();
  return sharer;
}

}  // namespace

std::shared_ptr<const Sharer> producer(const Device& device, const std::string& library,
                                       bool on_host) {
  if (!has_streams(device)) return make_sharer(device, true, {});
  if (library.empty()) return make_sharer(device, on_host, {{every_stream(), nullptr}});
  return make_sharer(device, on_host, ask_libraries(dlpack::place_of(device).second, library));
}

std::shared_ptr<const Sharer> consumer(const Device& device, void* stream) {
  if (!has_streams(device)) return make_sharer(device, true, {});
  if (stream == gpu_stream(0)) return make_sharer(device, false, {{stream, nullptr}});
  // A stream that nothing here keeps alive may be destroyed at any time.
  const Streams current = ask_libraries(dlpack::place_of(device).second);
  const auto found = current.find(stream);
  if (found == current.end()) return make_sharer(device, false, {{every_stream(), nullptr}});
  return make_sharer(device, false, {*found});
}

std::shared_ptr<const Sharer> owner_of_address(const Device& device) {
  return make_sharer(device, false, {{gpu_stream(0), nullptr}});
}

std::function<void()> with_current_streams(std::function<void()> job) {
  StreamsByOrdinal streams;
  // A copy, since asking may let other threads run.
  for (const auto& [ordinal, token] : std::map(devices_in_use())) {
    if (!token.expired()) streams[ordinal] = ask_libraries(ordinal);
  }
  if (streams.empty()) return job;
  return [job = std::move(job), streams = std::move(streams)] {
    const auto leave = [](const StreamsByOrdinal* /*own*/) { callers_streams = nullptr; };
    const std::unique_ptr<const StreamsByOrdinal, decltype(leave)> scope(callers_streams = &streams,
                                                                         leave);
    job();
  };
}

}  // namespace plait::python
