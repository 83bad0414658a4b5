#include <cstdint>

#include "fuzz.hpp"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  static const auto target = [] {
    const char* name = std::getenv("PLAIT_FUZZ_TARGET");
    return fuzz::targets().at(name != nullptr ? name : "");
  }();
  target({reinterpret_cast<const char*>(data), size});
  return 0;
}
