#include "shader/limits.hpp"

#include "base/error.hpp"
#include "base/math.hpp"

namespace plait::shader {

void check_argument_limits(const hal::Signature& signature, std::string_view subject) {
  if (signature.parameters.size() > kMaxArguments) {
    fail(Errc::unsupported, "{} has {} parameters, and the limit is {}; put values in a struct",
         subject, signature.parameters.size(), kMaxArguments);
  }
  std::size_t bytes = 0;
  for (const Parameter& parameter : signature.parameters) {
    if (!parameter.access) bytes += parameter.size;
  }
  if (bytes > kMaxValueBytes) {
    fail(Errc::unsupported, "{} has {} bytes of values, and the limit is {}; use a buffer", subject,
         bytes, kMaxValueBytes);
  }
}

void check_limits(const hal::Signature& signature) {
  constexpr std::uint64_t kLargestGroup = 1024;
  const auto [x, y, z] = signature.group_size;
  const std::uint64_t threads = saturating_multiply(std::uint64_t{x} * y, z);
  if (threads == 0) {
    fail(Errc::invalid_argument, "every extent of [numthreads] must be a constant above zero");
  }
  if (threads > kLargestGroup) {
    fail(Errc::unsupported, "its group of {} x {} x {} has more than {} threads", x, y, z,
         kLargestGroup);
  }
  check_argument_limits(signature, "it");
}

}  // namespace plait::shader
