// The calls of the system that the CLI makes. One that fails sets errno.
#pragma once

#include <cstddef>
#include <cstdio>
#include <filesystem>
#include <span>

namespace plait::cli::os {

/// For each signal that ends a program and whose handler is `from`. So one that is ignored is left
/// alone. A write that blocks is not restarted.
void replace_ending_handlers(void (*from)(int), void (*to)(int));

bool may_write(const std::filesystem::path& path);
/// These two give a negative number if they fail.
int open_to_write(const std::filesystem::path& path, bool must_be_new);
std::ptrdiff_t write(int file, std::span<const std::byte> bytes);
bool flush(int file);
bool close(int file);

std::size_t size_of(std::FILE* file);  ///< Zero for a pipe.

/// From now on a stray access in any thread prints that, and ends the program with status 1. Null
/// puts back what was before.
void say_on_fault(const char* message);

/// Has a console take what the program prints as UTF-8.
void print_utf8();

}  // namespace plait::cli::os
