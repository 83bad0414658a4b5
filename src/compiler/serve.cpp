#include "compiler/serve.hpp"

#include <cstdio>
#include <cstdlib>
#include <optional>

#include "os/helper.hpp"

namespace plait::compiler {
namespace {

constexpr int kMostOrders = 400;  // Slang's memory only grows.

std::optional<std::string> receive(std::size_t size) {
  std::string bytes(size, '\0');
  if (std::fread(bytes.data(), 1, size, stdin) != size) return std::nullopt;
  return bytes;
}

std::optional<Order> next_order(int idle_milliseconds) {
  if (!helper::wait_for_input(idle_milliseconds)) return std::nullopt;
  const auto length = receive(sizeof(std::uint32_t));
  const auto message = length ? receive(decode<std::uint32_t>(*length)) : std::nullopt;
  if (!message) return std::nullopt;
  return decode<Order>(*message);
}

void serve(std::FILE* replies, std::string (*carry_out)(const Order&), int idle_milliseconds) {
  for (int served = 0; served < kMostOrders; ++served) {
    const std::optional<Order> order = next_order(idle_milliseconds);
    if (!order) return;
    // In case the parent is stopped, and cannot end a hang.
    helper::set_alarm(order->seconds + 5);
    Reply reply;
    try {
      reply = {.succeeded = true, .body = carry_out(*order)};
    } catch (const Error& error) {
      reply = {.error = error.code(), .body = error.what()};
    }
    helper::set_alarm(0);
    const std::string message = encode(encode(reply));
    std::fwrite(message.data(), 1, message.size(), replies);
    if (std::fflush(replies) != 0) return;
    // After an internal error Slang's state is not to be trusted.
    if (!reply.succeeded && reply.body.find("E9999") != std::string::npos) return;
  }
}

}  // namespace

int serve_orders(int argc, const char* program, std::string (*carry_out)(const Order&),
                 int idle_milliseconds) {
  if (argc != 1 || helper::is_on_terminal()) {
    std::fprintf(stderr, "%s is started by the Plait library. Use `plait compile`.\n", program);
    return 2;
  }
  serve(helper::connect_to_parent(), carry_out, idle_milliseconds);
  std::_Exit(0);
}

}  // namespace plait::compiler
