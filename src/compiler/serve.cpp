#include "compiler/serve.hpp"

#include <poll.h>
#include <unistd.h>

#include <cstdio>
#include <optional>
#include <thread>

namespace plait::compiler {
namespace {

constexpr int kMostOrders = 400;  // Slang's memory only grows.

std::optional<std::string> receive(std::size_t size) {
  std::string bytes(size, '\0');
  if (std::fread(bytes.data(), 1, size, stdin) != size) return std::nullopt;
  return bytes;
}

std::optional<Order> next_order(int idle_milliseconds) {
  pollfd input = {STDIN_FILENO, POLLIN, 0};
  if (poll(&input, 1, idle_milliseconds) <= 0) return std::nullopt;
  const auto length = receive(sizeof(std::uint32_t));
  const auto message = length ? receive(decode<std::uint32_t>(*length)) : std::nullopt;
  if (!message) return std::nullopt;
  return decode<Order>(*message);
}

// This process has a group of its own, so Ctrl-C does not reach it.
[[noreturn]] void leave_with_parent() {
  for (pollfd closed = {STDIN_FILENO, 0, 0}; poll(&closed, 1, -1) <= 0;) {
  }
  _exit(0);
}

void serve(std::FILE* replies, std::string (*carry_out)(const Order&), int idle_milliseconds) {
  for (int served = 0; served < kMostOrders; ++served) {
    const std::optional<Order> order = next_order(idle_milliseconds);
    if (!order) return;
    alarm(order->seconds + 5);  // In case the parent is stopped, and cannot end a hang.
    Reply reply;
    try {
      reply = {.succeeded = true, .body = carry_out(*order)};
    } catch (const Error& error) {
      reply = {.error = error.code(), .body = error.what()};
    }
    alarm(0);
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
  if (argc != 1 || isatty(STDIN_FILENO) != 0) {
    std::fprintf(stderr, "%s is started by the Plait library. Use `plait compile`.\n", program);
    return 2;
  }
  // Whatever a compiler prints must not get among the replies.
  std::FILE* replies = fdopen(dup(STDOUT_FILENO), "w");
  dup2(STDERR_FILENO, STDOUT_FILENO);
  std::thread(leave_with_parent).detach();
  serve(replies, carry_out, idle_milliseconds);
  _exit(0);
}

}  // namespace plait::compiler
