#include "core/common/internal.hpp"

#include "base/error.hpp"

namespace plait::detail {

void refuse_empty(const char* type) {
  fail(Errc::invalid_argument, "the {} is an empty handle: default-constructed, or moved from",
       type);
}

}  // namespace plait::detail
