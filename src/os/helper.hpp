// The side of a Process that is the child, for Plait's own helper programs.
#pragma once

#include <cstdio>
#include <string>

namespace plait::helper {

bool is_on_terminal();

/// Returns the binary stream that the parent reads. What anything else prints goes to standard
/// error from now on, and the process ends when its parent does.
std::FILE* connect_to_parent();

/// False if standard input has nothing in that time, or has ended. The process may end instead,
/// with status 0.
bool wait_for_input(int milliseconds);

/// Ends the process abnormally after that time. Zero takes that back.
void set_alarm(unsigned seconds);

/// Sends standard error to a file, which is created.
void send_errors_to(const std::string& path);
/// A crash then leaves no dump and asks nobody anything.
void crash_quietly();
void set_variable(const char* name, const char* value);

}  // namespace plait::helper
