#include "base/profiling.hpp"

#include <algorithm>
#include <cstdlib>

namespace plait {
namespace {

// The length of the character that `bytes` starts with; zero if it is malformed.
std::size_t character_bytes(std::string_view bytes) {
  const auto at = [&](std::size_t index) { return static_cast<unsigned char>(bytes[index]); };
  if (at(0) < 0x80) return 1;
  const std::size_t length = at(0) < 0xe0 ? 2 : at(0) < 0xf0 ? 3 : 4;
  if (at(0) < 0xc2 || at(0) > 0xf4 || bytes.size() < length) return 0;
  std::uint32_t code = at(0) & (0x7fU >> length);
  for (std::size_t index = 1; index < length; ++index) {
    if ((at(index) & 0xc0) != 0x80) return 0;
    code = code << 6 | (at(index) & 0x3fU);
  }
  const bool overlong = code < (length == 2 ? 0x80U : length == 3 ? 0x800U : 0x10000U);
  return overlong || (code >= 0xd800 && code < 0xe000) || code > 0x10ffff ? 0 : length;
}

}  // namespace

bool is_switched_on(const char* variable) {
  const char* value = std::getenv(variable);
  return value != nullptr && *value != 0 && std::string_view(value) != "0";
}

bool wants_labels(const DeviceOptions& options) {
  // The last two are set by the tools themselves, for the programs that they start.
  return options.profile || is_switched_on("PLAIT_LABELS") ||
         is_switched_on("NVTX_INJECTION64_PATH") ||
         is_switched_on("ENABLE_VULKAN_RENDERDOC_CAPTURE");
}

std::string_view label_of(const hal::Command& command) {
  switch (command.op) {
    case hal::Op::dispatch:
      return command.kernel->artifact().name;
    case hal::Op::fill:
    case hal::Op::clear_texture:
      return "fill";
    case hal::Op::native:
      return "native";
    case hal::Op::downsample:
      return "generate_mips";
    case hal::Op::render:
      return "render";
    case hal::Op::present:
      return "present";
    case hal::Op::build:
      return "build";
    case hal::Op::repeat:
      return "repeat_while";
    case hal::Op::when:
      return "when";
    case hal::Op::end:
      return "end";
    default:
      return "copy";
  }
}

std::string as_utf8(std::string_view bytes) {
  std::string result;
  while (!bytes.empty()) {
    const std::size_t length = character_bytes(bytes);
    result += length != 0 ? bytes.substr(0, length) : "\xef\xbf\xbd";
    bytes.remove_prefix(std::max<std::size_t>(length, 1));
  }
  return result;
}

void share_time(std::span<const std::uint32_t> commands, std::int64_t start, std::int64_t end,
                std::vector<hal::Timing>& timings) {
  const auto count = static_cast<std::int64_t>(commands.size());
  const std::int64_t time = std::max<std::int64_t>(end - start, 0);
  for (std::int64_t index = 0; const std::uint32_t command : commands) {
    timings.push_back({command, start + time * index / count, start + time * (index + 1) / count});
    ++index;
  }
}

}  // namespace plait
