#include "peers.hpp"

#include <fmt/format.h>
#include <spawn.h>
#include <sys/socket.h>
#include <unistd.h>

#include <array>
#include <cstdio>
#include <cstdlib>
#include <nlohmann/json.hpp>
#include <random>

#include <plait/ops.hpp>

#include "embedded/peer_serve.hpp"
#include "embedded/peer_timing.hpp"

namespace plait::bench {
namespace {

// A line of JSON each way. The child ends when this process does, and its channel closes.
class Python {
 public:
  Python() {
    const char* chosen = std::getenv("PLAIT_PEER_PYTHON");
    std::array<std::string, 4> words = {chosen != nullptr ? chosen : "python3", "-c",
                                        std::string(embedded::peer_serve()),
                                        std::string(embedded::peer_timing())};
    std::array<char*, 5> arguments = {words[0].data(), words[1].data(), words[2].data(),
                                      words[3].data()};
    std::array<int, 2> ends = {};
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0) return;
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, ends[1], STDIN_FILENO);
    posix_spawn_file_actions_adddup2(&actions, STDERR_FILENO, STDOUT_FILENO);
    pid_t child = 0;
    if (posix_spawnp(&child, arguments[0], &actions, nullptr, arguments.data(), environ) == 0) {
      channel_ = fdopen(ends[0], "r");
    }
    posix_spawn_file_actions_destroy(&actions);
    close(ends[1]);
  }

  nlohmann::json ask(std::string_view source, const std::string& expression) const {
    if (channel_ == nullptr) return {{"missing", "Python could not be started"}};
    const std::string request = nlohmann::json::array({source, expression}).dump() + "\n";
    std::string reply;
    if (send(fileno(channel_), request.data(), request.size(), MSG_NOSIGNAL) > 0) {
      for (int letter = 0; (letter = std::fgetc(channel_)) != EOF && letter != '\n';) {
        reply += static_cast<char>(letter);
      }
    }
    if (reply.empty()) throw std::runtime_error("Python failed on " + expression);
    return nlohmann::json::parse(reply);
  }

 private:
  std::FILE* channel_ = nullptr;
};

}  // namespace

void report_against_peer(Row row, std::string_view source, const std::string& expression) {
  static const Python python;
  const nlohmann::json reply = python.ask(source, expression);
  if (reply.contains("error"))
    throw std::runtime_error(expression + ": " + reply["error"].get<std::string>());
  if (reply.contains("value")) {
    row.baseline = reply["value"];
  } else {
    fmt::print(stderr, "  {} was not run: {}\n", row.baseline_name,
               reply["missing"].get<std::string>());
    row.baseline_name.clear();
    row.target = {};
  }
  report(row);
}

double back_to_back(const Device& device, const std::function<void(Commands&)>& record) {
  constexpr int kCalls = 10;
  constexpr double kWarmUpMicroseconds = 100e3;
  const Stream stream = device.stream();
  Commands list = stream.commands();
  const auto run = [&] {
    for (int call = 0; call < kCalls; ++call) {
      record(list);
      list.submit();
    }
    stream.synchronize();
  };
  run();
  // A GPU that has idled, as it does while a kernel is compiled, is slow to raise its clocks.
  for (double warm = 0; warm < kWarmUpMicroseconds;) warm += microseconds(run);
  return medians({run}, 9, 0)[0] / kCalls;
}

void fill_randomly(const AnyBuffer& dense, unsigned seed) {
  std::vector<float> numbers(std::min(dense.size(), kRandomPeriod));
  std::minstd_rand random(seed);
  const float most = dense.dtype() == DType::i8 ? 100 : 2;
  for (float& number : numbers) number = std::uniform_real_distribution(-most, most)(random);
  const auto period = dense.device().buffer_from(numbers);
  const AnyBuffer flat = dense.reshape({dense.size()});
  const std::size_t whole = dense.size() / kRandomPeriod * kRandomPeriod;
  Commands list = dense.device().commands();
  if (whole != 0)
    ops::cast(list, period, flat.slice(0, whole).reshape({whole / kRandomPeriod, kRandomPeriod}));
  ops::cast(list, period.slice(0, dense.size() - whole), flat.slice(whole, dense.size() - whole));
  list.submit().wait();
}

}  // namespace plait::bench
