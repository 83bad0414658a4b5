#pragma once

#include <string>
#include <string_view>

namespace plait::windows {

/// What Windows calls the library or helper program that Linux has at `path`: "libvulkan.so.1" is
/// "vulkan-1.dll". The folder is kept, and so is any other name.
std::string native_name(std::string_view path);

}  // namespace plait::windows
