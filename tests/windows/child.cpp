// What process_test.cpp starts. Its first argument says what it does.
#include <fcntl.h>
#include <io.h>
#include <windows.h>

#include <cstdio>
#include <string_view>

int wmain(int count, wchar_t** words) {  // NOLINT(misc-use-internal-linkage)
  const std::wstring_view task = count > 1 ? words[1] : L"";
  _setmode(_fileno(stdin), _O_BINARY);
  _setmode(_fileno(stdout), _O_BINARY);
  if (task == L"arguments") {
    for (int index = 2; index < count; ++index) {
      std::fwrite(words[index], sizeof(wchar_t), std::wstring_view(words[index]).size() + 1,
                  stdout);
    }
  } else if (task == L"echo") {
    for (int letter = 0; (letter = std::getchar()) != EOF;) std::putchar(letter);
  } else if (task == L"sleep") {
    Sleep(60'000);
  } else if (task == L"crash") {
    TerminateProcess(GetCurrentProcess(), EXCEPTION_ACCESS_VIOLATION);
  } else {
    std::fputs("no such task", stderr);
    return 3;
  }
  return 0;
}
