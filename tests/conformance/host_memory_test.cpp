// Memory that the host touches in place: mappings, unified memory, imports and mapped files.
#include <cstring>
#include <fstream>
#include <memory_resource>

#include "common/system.hpp"
#include "conformance/fixture.hpp"

namespace plait::test {
namespace {

PLAIT_SUITE(Mappings);

TEST_P(Mappings, ReadAndWriteInPlace) {
  auto a = device.buffer<uint32_t>(4, {.memory = Memory::shared});
  {
    const auto mapping = a.slice(1, 2).map_mut();
    EXPECT_THAT(mapping.span(), ElementsAre(0, 0));
    mapping.span()[1] = 5;
  }
  auto list = device.commands();
  list.dispatch(common("add"), threads(4), a, 1U);
  list.submit().wait();
  const auto mapping = a.map();
  EXPECT_THAT(mapping.span(), ElementsAre(1, 1, 6, 1));
  EXPECT_ERROR(device.buffer<uint32_t>(1).map(), Errc::invalid_argument, "Memory::shared");
  EXPECT_ERROR(a.view({2}, {2}).map(), Errc::invalid_argument, "dense");
}

TEST_P(Mappings, AreRefusedByRangeWhileWorkIsPending) {
  auto a = device.buffer<uint32_t>(12, {.memory = Memory::shared, .label = "a"});
  auto list = device.commands();
  list.dispatch(common("next"), threads(4), a.slice(0, 4), a.slice(4, 4));
  Deferred pending = list.enqueue();
  EXPECT_ERROR(a.slice(7, 2).map(), Errc::buffer_in_use,
               "dispatch 'next' (command 0 of its list) writes bytes 16 to 32 of buffer 'a'");
  EXPECT_ERROR(a.slice(3, 1).map_mut(), Errc::buffer_in_use, "reads bytes 0 to 16");
  a.slice(0, 4).map();
  a.slice(8, 4).map_mut();
  pending.commit().wait();
  a.map_mut();
}

TEST_P(Mappings, RefuseConflictingWorkByRange) {
  auto a = device.buffer<uint32_t>(12, {.memory = Memory::shared});
  auto reading = a.slice(0, 4).map();
  auto writing = a.slice(8, 4).map_mut();
  auto list = device.commands();
  list.dispatch(common("next"), threads(4), a.slice(0, 4), a.slice(4, 4));
  list.submit();
  list.fill(a.slice(3, 2), 9);
  EXPECT_ERROR(list.submit(), Errc::buffer_in_use, "a mapping of bytes 0 to 16 for reading");
  EXPECT_ERROR(list.enqueue(), Errc::buffer_in_use, "fill (command 0 of its list)");
  EXPECT_ERROR(a.slice(11, 1).read(), Errc::buffer_in_use, "bytes 32 to 48 for writing");
  EXPECT_ERROR(a.slice(0, 1).write(iota(1)), Errc::buffer_in_use, "for reading");
  EXPECT_ERROR(a.slice(9, 1).map(), Errc::buffer_in_use, "for writing");
  writing.span()[0] = 2;
  reading = {};
  writing = {};
  list.submit();
  EXPECT_THAT(a.read(), ElementsAre(0, 0, 0, 9, 9, 1, 1, 1, 2, 0, 0, 0));
}

TEST_P(Mappings, OfANewBufferNeverMeetAnEarlierOwnersWork) {
  for (int round = 0; round < 20; ++round) {
    auto a = device.buffer<uint32_t>(1 << 18, {.memory = Memory::shared});
    ASSERT_NO_THROW(a.map_mut());
    auto list = device.commands();
    list.fill(a, 1);
    list.submit();
  }
}

PLAIT_SUITE(Imports);

TEST_P(Imports, MakeAPmrContainerABuffer) {
  std::pmr::vector<uint32_t> values({1, 2, 3, 4, 5, 6}, device.unified_memory());
  const auto all = device.import(values.data(), DType::u32, {6}).as<uint32_t>();
  const auto tail = device.import(&values[4], DType::u32, {2}).as<uint32_t>();
  auto list = device.commands();
  list.dispatch(common("add"), threads(6), all, 10U);
  list.dispatch(common("mix"), threads(2), all.slice(0, 2), tail, 0U);
  EXPECT_EQ(list.schedule().barriers, 1);
  list.submit().wait();
  EXPECT_THAT(values, ElementsAre(11, 12, 13, 14, 56, 60));
  values[5] = 0;
  list.dispatch(common("add"), threads(2), tail, 1U);
  list.submit();
  list.fill(all.view({2}, {2}), 7);
  list.submit();
  EXPECT_THAT(all.read(), ElementsAre(7, 12, 7, 14, 57, 1));
  EXPECT_ERROR(device.import(&values[4], DType::u32, {3}), Errc::invalid_argument, "past its end");
  EXPECT_ERROR(device.import(nullptr, DType::u32, {3}), Errc::invalid_argument, "null");
}

TEST_P(Imports, MayBeOfStructs) {
  using Triple = std::array<float, 3>;
  std::pmr::vector<Triple> values(3, device.unified_memory());
  const Buffer<Triple> tail = device.import(&values[1], 2);
  auto list = device.commands();
  list.fill(tail, {1, 2, 3});
  list.submit().wait();
  EXPECT_THAT(values, ElementsAre(Triple{}, Triple{1, 2, 3}, Triple{1, 2, 3}));
  EXPECT_THAT(tail.reinterpret<float>().read(), ElementsAre(1, 2, 3, 1, 2, 3));
}

TEST_P(Imports, KeepTheirOwnerUntilTheWorkHasFinished) {
  auto values = std::make_shared<std::pmr::vector<uint32_t>>(4, 1, device.unified_memory());
  const std::weak_ptr<void> alive = values;
  auto out = device.buffer<uint32_t>(4);
  auto list = device.commands();
  void* data = values->data();
  list.copy(device.import(data, DType::u32, {4}, std::exchange(values, nullptr)), out);
  Deferred pending = list.enqueue();
  EXPECT_FALSE(alive.expired());
  pending.commit();
  device.synchronize();
  EXPECT_TRUE(alive.expired());
  EXPECT_THAT(out.read(), Each(1U));
}

TEST_P(Imports, OfANativePointerAreOrderedWithItsOtherHandles) {
  auto a = device.buffer<uint32_t>(256);
  if (!device.supports(Feature::native_interop)) {
    uint32_t elsewhere = 0;
    EXPECT_ERROR(a.native(), Errc::unsupported, "native_interop");
    EXPECT_ERROR(device.import(&elsewhere, DType::u32, {1}), Errc::unsupported, "native_interop");
    return;
  }
  // Memory of this device's own, and memory that it knows nothing of.
  const auto foreign = fresh_device().buffer<uint32_t>(256);
  foreign.device().synchronize();
  for (const auto& whole : {a, device.import(foreign.native(), DType::u32, {256}).as<uint32_t>()}) {
    const auto half =
        device.import(whole.slice(128, 128).native(), DType::u32, {128}).as<uint32_t>();
    auto list = device.commands();
    list.dispatch(common("slow_copy"), threads(256), device.buffer_from(iota(256)), whole, 20'000U,
                  0U);
    list.submit();
    EXPECT_EQ(half.read(), iota(128, 128));
    EXPECT_FALSE(half.unique());
  }
}

TEST_P(Imports, MayBeReadOnly) {
  std::pmr::vector<uint32_t> values({1, 2, 3}, device.unified_memory());
  const auto fixed = device.import_read_only(values.data(), DType::u32, {3}).as<uint32_t>();
  const auto free = device.import(values.data(), DType::u32, {3}).as<uint32_t>();
  EXPECT_TRUE(fixed.slice(1, 2).read_only());
  EXPECT_FALSE(free.read_only());
  auto list = device.commands();
  EXPECT_ERROR(list.fill(fixed.slice(1, 2), 0), Errc::read_only, "read-only import");
  EXPECT_ERROR(fixed.map_mut(), Errc::read_only, "read-only import");
  list.dispatch(common("add"), threads(3), free, 10U);
  list.submit();
  EXPECT_THAT(fixed.read(), ElementsAre(11, 12, 13));
}

TEST_P(Imports, KeepAFailuresMarkOnTheBytesThatOneStillCovers) {
  REQUIRE_FEATURE(Feature::native_interop);
  const auto foreign = fresh_device().buffer<uint32_t>(12);
  foreign.device().synchronize();
  const auto import = [&](std::size_t first, std::size_t count) {
    return device.import(foreign.slice(first, count).native(), DType::u32, {count}).as<uint32_t>();
  };
  const auto middle = import(4, 4);
  auto list = device.commands();
  list.host({{import(0, 12), Access::write}}, [](auto) { throw std::runtime_error("spoilt"); });
  EXPECT_THROW(list.submit().wait(), Error);
  EXPECT_ERROR(middle.read(), Errc::execution_failed, "spoilt");
  EXPECT_THAT(import(0, 4).read(), Each(0U));
  EXPECT_THAT(import(8, 4).read(), Each(0U));
}

class TemporaryFile {
 public:
  explicit TemporaryFile(std::span<const uint32_t> words) {
    std::ofstream(path, std::ios::binary)
        .write(reinterpret_cast<const char*>(words.data()), words.size_bytes());
  }
  TemporaryFile(const TemporaryFile&) = delete;
  TemporaryFile& operator=(const TemporaryFile&) = delete;
  ~TemporaryFile() { std::filesystem::remove(path); }

  const std::filesystem::path path =
      testing::TempDir() + "plait mapped " + std::to_string(process_id());
};

PLAIT_SUITE(MappedFiles);

TEST_P(MappedFiles, TakeAnyOffsetAndLength) {
  const auto words = iota(3'000'000);
  const TemporaryFile file(words);
  EXPECT_TRUE(device.map_file<uint32_t>(file.path).read() == words);
  EXPECT_TRUE(device.map_file<uint32_t>(file.path, 4 * words.size()).read().empty());
  for (const std::size_t offset : {0, 1, 4, 4094, 8200}) {
    std::vector<uint32_t> expected(5);
    std::memcpy(expected.data(), reinterpret_cast<const char*>(words.data()) + offset, 20);
    auto out = device.buffer<uint32_t>(5);
    auto list = device.commands();
    list.dispatch(common("mix"), threads(5), device.map_file<uint32_t>(file.path, offset, 5), out,
                  0U);
    list.submit();
    EXPECT_EQ(out.read(), expected) << offset;
  }
}

TEST_P(MappedFiles, AreReadOnlyAndCounted) {
  const TemporaryFile file(iota(10'000));
  const Device own = fresh_device();
  auto mapped = own.map_file<uint32_t>(file.path, 8, 2048);
  EXPECT_EQ(own.memory().mapped, mapping_size(8192, 8));
  EXPECT_EQ(own.memory().active, 0);
  EXPECT_ERROR(mapped.write(iota(2048)), Errc::read_only, "mapped file");
  EXPECT_ERROR(own.commands().fill(mapped, 0), Errc::read_only, "mapped file");
  EXPECT_ERROR(mapped.map_mut(), Errc::read_only, "mapped file");
  if (own.supports(Feature::native_interop)) {
    EXPECT_ERROR(own.import(mapped.native(), DType::u32, {1}).as<uint32_t>().write(iota(1)),
                 Errc::read_only, "mapped file");
  }
  own.set_memory_limit(own.memory().mapped);
  EXPECT_ERROR(own.buffer<uint32_t>(1), Errc::out_of_memory, "limit");
  EXPECT_ERROR(own.map_file<uint32_t>(file.path), Errc::out_of_memory, "limit");
  mapped = {};
  EXPECT_EQ(own.memory().mapped, 0);

  EXPECT_ERROR(own.map_file<uint32_t>(file.path, 4, 10'000), Errc::invalid_argument,
               "past the end");
  EXPECT_ERROR(own.map_file<uint32_t>(file.path, 0, SIZE_MAX / 4 + 2), Errc::invalid_argument,
               "past the end");
  EXPECT_ERROR(own.map_file<uint32_t>(file.path, 1), Errc::invalid_argument, "no whole number");
  EXPECT_ERROR(own.map_file<uint32_t>(file.path.string() + " absent"), Errc::io, "No such file");
  EXPECT_ERROR(own.map_file<uint32_t>(file.path.parent_path()), Errc::io, "not a regular file");
}

PLAIT_SUITE(TwoDevices);

TEST_P(TwoDevices, CopiesAreOrderedOnBothSides) {
  for (const Device& other : {Device::open("cpu"), fresh_device()}) {
    auto theirs = other.buffer<uint32_t>(6).reshape({2, 3});
    auto ours = device.buffer<uint32_t>(6).reshape({3, 2});
    auto before = other.commands();
    before.upload(iota(6), theirs);
    Deferred late = before.enqueue();
    auto list = device.commands();
    list.copy(theirs.transpose({1, 0}), ours);
    list.dispatch(common("add"), threads(6), ours, 10U);
    list.copy(ours.reshape({2, 3}), theirs);
    const Submission copies = list.submit();
    EXPECT_FALSE(copies.done());
    late.commit();
    EXPECT_THAT(theirs.read(), ElementsAre(10, 13, 11, 14, 12, 15));
    copies.wait();
  }
}

TEST_P(TwoDevices, ShareEvents) {
  const Device other = Device::open("cpu");
  const Event event = other.event();
  auto ours = device.buffer<uint32_t>(1);
  auto list = device.commands();
  list.wait(event, 1);
  list.fill(ours, 5);
  list.signal(event, 2);
  list.submit();
  auto theirs = other.commands();
  theirs.signal(event, 1);
  theirs.wait(event, 2);
  theirs.submit().wait();
  EXPECT_THAT(ours.read(), ElementsAre(5));
}

}  // namespace
}  // namespace plait::test
