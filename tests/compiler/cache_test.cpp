// Files, the caches and the compiler process, each test in a folder of its own.
#include "compiler/cache.hpp"

#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <csignal>
#include <filesystem>
#include <future>

#include "base/error.hpp"
#include "os/files.hpp"
#include "os/location.hpp"
#include "support.hpp"

namespace plait::compiler {
namespace {

namespace fs = std::filesystem;

class Compiling : public testing::Test {
 protected:
  std::string put(const std::string& name, const std::string& content) const {
    const fs::path path = folder / name;
    fs::create_directories(path.parent_path());
    write_file_atomically(path, content);
    return path;
  }

  std::string script(const std::string& body) const {
    std::string path = put("compiler", "#!/bin/sh\n" + body + "\n");
    fs::permissions(path, fs::perms::owner_all);
    return path;
  }

  void set_factor(int factor) const {
    put("factor.slang", text("public static const int kFactor = {};", factor));
  }

  std::vector<std::byte> build() const {
    if (!fs::exists(folder / "factor.slang")) set_factor(2);
    const std::string root = put("main.slang", kMacros + R"(
import factor;
KERNEL k(ID, RWStructuredBuffer<int> y) { y[id] *= kFactor; })");
    return open_module(root)->compile(request("k"))->code;
  }

  std::vector<std::byte> build_without_compiler() const {
    const ScopedVariable absent("PLAIT_SLANG", folder / "absent");
    return build();
  }

  std::vector<fs::path> entries() const { return {fs::directory_iterator(cache / "kernels"), {}}; }

  const TemporaryFolder folder;
  const fs::path cache = folder / "the cache";
  const ScopedVariable variable = {"PLAIT_CACHE_DIR", cache};
};

TEST_F(Compiling, WarmCacheNeedsNoProcess) {
  EXPECT_THAT([&] { build_without_compiler(); }, FailsWith(Errc::compile_failed, "is missing"));
  const auto cold = build();
  EXPECT_EQ(build_without_compiler(), cold);
  EXPECT_EQ(fs::status(cache).permissions(), fs::perms::owner_all);
}

TEST_F(Compiling, ChangedImportIsRebuiltButALoadedModuleStays) {
  const auto before = build();
  const auto loaded = open_module(folder / "main.slang");
  set_factor(3);
  EXPECT_NE(build(), before);
  fs::remove_all(cache);
  EXPECT_EQ(loaded->compile(request("k"))->code, before);
}

TEST_F(Compiling, AnEditThatLeavesTheKernelAloneMakesNoNewCode) {
  const auto before = build();
  const fs::path dumps = fs::path(put("dumps/keep", "")).parent_path();
  const ScopedVariable dumping("PLAIT_DUMP_DIR", dumps);
  const auto dumped = [&] { return std::distance(fs::directory_iterator(dumps), {}) - 1; };
  put("factor.slang", "// A comment.\n\npublic static const int kFactor = 1 + 1;");
  EXPECT_EQ(build(), before);
  EXPECT_EQ(dumped(), 0);
  set_factor(3);
  build();
  EXPECT_GT(dumped(), 0);
}

TEST_F(Compiling, IncludeFoldersAreSearchedInOrder) {
  put("first/size.h", "#define SIZE 8");
  put("second/size.h", "#define SIZE 16");
  const std::string root =
      put("k.slang", "#include \"size.h\"\n[numthreads(SIZE, 1, 1)] void k() {}");
  const auto size_with = [&](const std::vector<fs::path>& folders) {
    return open_module(root, {.include_dirs = folders})
        ->compile(request("k"))
        ->signature.group_size[0];
  };
  EXPECT_EQ(size_with({folder / "first", folder / "second"}), 8U);
  EXPECT_EQ(size_with({folder / "none", folder / "second"}), 16U);
  put("none/size.h", "#define SIZE 32");
  EXPECT_EQ(size_with({folder / "none", folder / "second"}), 32U);
  EXPECT_THAT([&] { size_with({}); }, FailsWith(Errc::compile_failed, "size.h"));
}

TEST_F(Compiling, AKernelMayCallOneThatItImports) {
  put("parts/inner.slang",
      "[numthreads(8, 1, 1)] public void first(RWStructuredBuffer<int> y) { y[0] = 1; }");
  put("parts/outer.slang",
      "import inner;\n[numthreads(4, 1, 1)] public void second(RWStructuredBuffer<int> y) { "
      "first(y); }");
  const auto module =
      open_module(put("k.slang", "import parts.outer;" + kMacros +
                                     "KERNEL k(RWStructuredBuffer<int> y) { second(y); }"));
  EXPECT_EQ(module->compile(request("k"))->signature.group_size[0], 64U);
}

TEST_F(Compiling, ASuffixDoesNotChangeTheLanguage) {
  const auto module =
      open_module(put("k.comp", kMacros + "KERNEL k(RWStructuredBuffer<int> y) {}"));
  EXPECT_EQ(module->compile(request("k"))->signature.parameters.size(), 1U);
  const std::string broken = put("broken.frag", "int x = ;");
  EXPECT_THAT([&] { open_module(broken); }, FailsWith(Errc::compile_failed, broken + ":1:"));
}

TEST_F(Compiling, DamagedEntriesAreRebuilt) {
  const auto good = build();
  for (const bool cut : {false, true}) {
    for (const fs::path& entry : entries()) {
      std::string bytes = read_file(entry);
      bytes.back() ^= 1;
      write_file_atomically(entry, cut ? bytes.substr(0, 7) : bytes);
    }
    EXPECT_EQ(build(), good);
    EXPECT_EQ(build_without_compiler(), good);
  }
}

TEST_F(Compiling, UnusableCacheOnlySlows) {
  const auto good = build();
  // A folder in each entry's place fails the write as a full disk does, and for root too.
  for (const fs::path& entry : entries()) {
    fs::remove(entry);
    fs::create_directories(entry / "taken");
  }
  const std::size_t count = entries().size();
  EXPECT_EQ(build(), good);
  EXPECT_EQ(entries().size(), count) << "a draft was left behind";

  const ScopedVariable under_a_file("PLAIT_CACHE_DIR", folder / "main.slang/cache");
  EXPECT_EQ(build(), good);
}

TEST_F(Compiling, CacheThatOthersCanWriteIsNotTrusted) {
  write_cache(cache_key("a"), "code");
  ASSERT_EQ(read_cache(cache_key("a")), "code");
  for (const fs::path& open : {cache, cache / "kernels"}) {
    for (const fs::perms others : {fs::perms::group_write, fs::perms::others_write}) {
      fs::permissions(open, fs::perms::owner_all | others);
      EXPECT_EQ(read_cache(cache_key("a")), std::nullopt);
    }
    fs::permissions(open, fs::perms::owner_all);
  }
  fs::permissions(cache, fs::perms::all | fs::perms::sticky_bit);
  EXPECT_EQ(read_cache(cache_key("a")), "code");
}

TEST_F(Compiling, TrimmingTakesOnlyEntries) {
  for (const char* key : {"a", "b", "c"}) write_cache(cache_key(key), std::string(1000, 'x'));
  const std::string other = put("the cache/kernels/notes.txt", std::string(5000, 'x'));
  trim_cache("kernels", 2500);
  EXPECT_EQ(entries().size(), 3U);
  EXPECT_TRUE(fs::exists(other));
}

TEST_F(Compiling, TrimmingTakesTheDraftsOfProcessesThatDied) {
  write_cache(cache_key("a"), "x");
  const std::string old = put("the cache/kernels/.plait-1-0.tmp", "x");
  const std::string fresh = put("the cache/kernels/.plait-2-0.tmp", "x");
  fs::last_write_time(old, fs::last_write_time(old) - std::chrono::hours(2));
  trim_cache("kernels", 2500);
  EXPECT_FALSE(fs::exists(old));
  EXPECT_TRUE(fs::exists(fresh));
}

TEST_F(Compiling, ProcessesShareOneCache) {
  const auto good = build();  // So that each child inherits a worker, which it must leave alone.
  fs::remove_all(cache);
  std::array<pid_t, 2> children{};
  for (pid_t& child : children) {
    child = fork();
    if (child == 0) _exit(build() == good ? 0 : 1);
  }
  EXPECT_EQ(build(), good);
  for (const pid_t child : children) {
    int status = -1;
    waitpid(child, &status, 0);
    EXPECT_EQ(status, 0);
  }
  EXPECT_EQ(build_without_compiler(), good);
}

TEST_F(Compiling, OddPathsStayData) {
  const std::string place = "-a \"b\" 'c' $(d) ü/";
  put(place + "parts/one.slang",
      "import two;\npublic void one(RWStructuredBuffer<int> y) { two(y); }");
  put(place + "parts/two.slang", "public void two(RWStructuredBuffer<int> y) { y[0] = 1; }");
  put(place + "macros.h", kMacros);
  put(place + "more.slang",
      "implementing whole;\n#include \"macros.h\"\n"
      "KERNEL k(RWStructuredBuffer<int> y) { one(y); }");
  const auto module = open_module(
      put(place + "whole.slang", "\xEF\xBB\xBFmodule whole;\n__include more;\nimport parts.one;"));
  Request for_host = request("k");
  for_host.target = {hal::Format::host, "native"};
  EXPECT_THAT(module->compile(for_host)->code, testing::Not(testing::IsEmpty()));
}

TEST_F(Compiling, ErrorsShowFileAndLine) {
  const std::string broken = put("broken.slang", "\n\npublic int f() { return missing; }");
  EXPECT_THAT([&] { open_module(broken); }, FailsWith(Errc::compile_failed, broken + ":3:"));
  const std::string user = put("user.slang", "import broken;");
  EXPECT_THAT([&] { open_module(user); }, FailsWith(Errc::compile_failed, broken + ":3:"));
  put("broken.slang", "public int f() { return 1; }");
  EXPECT_NO_THROW(open_module(user)) << "a failure must not be remembered";
}

TEST_F(Compiling, CommentsMayBeInAnyEncoding) {
  put("old.slang",
      "// caf\xe9\npublic int f() { return 1; }  // \xf0\r\npublic int g() { return 2; }");
  const std::string root = put("new.slang", "\xef\xbb\xbf// caf\xe9\nimport old;" + kMacros + R"(
KERNEL k(RWStructuredBuffer<int> größe) { größe[0] = f() + g(); })");
  EXPECT_EQ(open_module(root)->compile(request("k"))->signature.parameters[0].name, "größe");
}

TEST_F(Compiling, CrashAndHangAreErrors) {
  const ScopedVariable limit("PLAIT_COMPILE_TIMEOUT", "1");
  const ScopedVariable compiler("PLAIT_SLANG", script("ulimit -c 0; kill -SEGV $$"));
  EXPECT_THAT([&] { build(); }, FailsWith(Errc::compile_failed, "crashed"));
  script("sleep 100");
  EXPECT_THAT([&] { build(); }, FailsWith(Errc::compile_failed, "stopped after 1 s"));
}

TEST_F(Compiling, OneWorkerServesAllAndIsReplacedWhenItLeaves) {
  const std::string log = folder / "started";
  const ScopedVariable compiler(
      "PLAIT_SLANG", script(text("echo $$ >> '{}'; exec '{}'", log, support_file("plait-slang"))));
  const auto before = build();
  const std::string first = read_file(log);
  ASSERT_EQ(std::count(first.begin(), first.end(), '\n'), 1);
  kill(std::stoi(first), SIGKILL);
  set_factor(5);
  EXPECT_NE(build(), before);
}

TEST(Memo, MakesEachValueOnceAndBlocksNoOtherKey) {
  Memo<int> memo;
  std::atomic<int> made = 0;
  std::promise<void> started;
  std::promise<void> finish;
  const auto slow = [&] {
    return memo.get({1, 0}, [&] {
      started.set_value();
      finish.get_future().wait();
      return ++made;
    });
  };
  auto first = std::async(std::launch::async, slow);
  auto second = std::async(std::launch::async, slow);
  started.get_future().wait();
  EXPECT_EQ(*memo.get({2, 0}, [] { return 7; }), 7);
  finish.set_value();
  const auto value = first.get();
  EXPECT_EQ(second.get(), value);
  EXPECT_EQ(made, 1);
}

}  // namespace
}  // namespace plait::compiler
