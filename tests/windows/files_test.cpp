#include "os/files.hpp"

#include <gmock/gmock.h>

#include <filesystem>
#include <thread>

#include "common/environment.hpp"
#include "common/errors.hpp"
#include "os/library.hpp"
#include "os/native_files.hpp"
#include "os/pages.hpp"
#include "os/paths.hpp"
#include "os/thread_storage.hpp"
#include "os/windows/api.hpp"
#include "os/windows/names.hpp"
// These need <windows.h> before them.
#include <sddl.h>

namespace plait::test {
namespace {

TEST(Files, ANameMayHaveAnyLettersAndLength) {
  const TemporaryFolder root;
  std::string folder = root.path();
  for (int depth = 0; depth < 4; ++depth) {
    folder += "/Ünï 漢字 🧵 " + std::string(80, 'x');
    ASSERT_TRUE(native::make_private_folder(folder));
  }
  const std::string path = folder + "/naïve.bin", bytes("a\r\n\x1a\0\n", 6);
  write_file_atomically(path, "old");
  write_file_atomically(path, bytes);
  EXPECT_EQ(read_file(path), bytes);
  EXPECT_THAT(file_stamp(path), testing::StartsWith("6 "));
  EXPECT_EQ(InputFile(path).map(3, 1).get()[0], std::byte{0x1a});
  EXPECT_EQ(to_text(to_path(path)), path);
}

TEST(Files, AFailureNamesThePath) {
  const TemporaryFolder folder;
  EXPECT_THAT([&] { read_file(folder / "é"); }, FailsWith(Errc::io, folder / "é"));
  EXPECT_THAT([&] { write_file_atomically(folder / "a/b", ""); }, FailsWith(Errc::io, "a/b"));
  EXPECT_THAT([&] { InputFile{folder.path()}; }, FailsWith(Errc::io, "not a regular file"));
  write_file_atomically(folder / "a", "");
  EXPECT_FALSE(try_read_file(folder / std::string("a\0b", 3)));
}

TEST(Files, OneThatIsOpenForAMomentIsStillReplaced) {
  const TemporaryFolder folder;
  write_file_atomically(folder / "a", "old");
  std::jthread reader([file = windows::open_file(folder / "a", GENERIC_READ)]() mutable {
    Sleep(2);
    file = Descriptor();
  });
  write_file_atomically(folder / "a", "new");
  EXPECT_EQ(read_file(folder / "a"), "new");
}

TEST(Cache, AFolderThatOthersCanWriteToIsNotUsed) {
  const TemporaryFolder root;
  const ScopedVariable chosen("PLAIT_CACHE_DIR", root / "deeper/cache");
  EXPECT_EQ(cache_folder("own"), root / "deeper/cache/own");

  void* everybody = nullptr;
  ASSERT_TRUE(ConvertStringSecurityDescriptorToSecurityDescriptorW(
      L"D:(A;;FA;;;WD)", SDDL_REVISION_1, &everybody, nullptr));
  EXPECT_TRUE(SetFileSecurityW(to_path(cache_folder("open")).c_str(), DACL_SECURITY_INFORMATION,
                               everybody));
  LocalFree(everybody);
  EXPECT_EQ(cache_folder("open"), "");
}

TEST(Libraries, HaveTheirNamesOfWindows) {
  using windows::native_name;
  EXPECT_EQ(native_name("libcuda.so.1"), "nvcuda.dll");
  EXPECT_EQ(native_name("libvulkan.so.1"), "vulkan-1.dll");
  EXPECT_EQ(native_name("C:/a b/libnvrtc.so.13"), "C:/a b/nvrtc64_130_0.dll");
  EXPECT_EQ(native_name("libnvrtc-builtins.so.13.0"), "nvrtc-builtins64_130.dll");
  EXPECT_EQ(native_name("libcublasLt.so.12"), "cublasLt64_12.dll");
  EXPECT_EQ(native_name("libwgpu_native.so"), "wgpu_native.dll");
  EXPECT_EQ(native_name("lib.so/plait-slang"), "lib.so/plait-slang.exe");
  EXPECT_EQ(native_name("ops/reduce.slang"), "ops/reduce.slang");
  EXPECT_THAT([] { SharedLibrary("It", {"libabsent.so"}); },
              FailsWith(Errc::backend_unavailable, "absent.dll"));
}

TEST(Threads, WhatOneOwnsIsDestroyedWithIt) {
  const auto shared = std::make_shared<int>();
  std::thread([&] { thread_own<std::shared_ptr<int>>() = shared; }).join();
  EXPECT_EQ(shared.use_count(), 1);
  EXPECT_EQ(thread_own<std::shared_ptr<int>>(), nullptr);
}

}  // namespace
}  // namespace plait::test
