// Where the fields of data are known they are compared with the kernel's: a buffer that lies
// otherwise is refused, and a value is put in order.
#include <algorithm>
#include <array>
#include <cstring>
#include <map>
#include <random>

#include "conformance/fixture.hpp"

namespace plait::test {
namespace {

PLAIT_SUITE(Fields);

constexpr std::string_view kFieldsSource = R"(
#define KERNEL [shader("compute")] [numthreads(1, 1, 1)] void
struct Body { float3 place; int charge; };
KERNEL charge(RWStructuredBuffer<Body> bodies, uniform Body more) {
  bodies[0].charge += int(bodies[0].place.y * more.place.z) + more.charge;
}

enum Kind : uint8_t { Small, Large };
struct Tagged { uint tag; };
struct Empty {};
struct Scene : Tagged {
  bool lit; Kind kind; Empty nothing; Body bodies[2]; float2x3 rows; column_major float2x3 columns;
};
KERNEL shown(StructuredBuffer<Scene> reached, StructuredBuffer<Scene> unreached, uniform Body pair[2],
             RWStructuredBuffer<float3> out, uniform float scale) {
  out[0].x = reached[0].rows[1][2] + reached[0].columns[1][2] + pair[1].place.x + scale;
}

struct Padded { bool on; float3 lanes; float list[2]; float2x3 rows; Body inner; float last; };
KERNEL padded(ConstantBuffer<Padded, Std140DataLayout> p, RWStructuredBuffer<float3, Std430DataLayout> out) {
  out[0] = float3(p.list[1], p.rows[1][2], p.on ? p.lanes.z + p.inner.charge + p.last : 0);
}

KERNEL lanes(RWStructuredBuffer<float3> points, StructuredBuffer<float2x3> maps, uniform float3 by) {
  points[0] += by + maps[0][1];
}
)";

constexpr auto kRefused = Errc::invalid_argument;

struct Charged {
  float place[3];
  int charge;
};
PLAIT_FIELDS(Charged, charge, place);

struct Swapped {
  int charge;
  std::array<float, 3> place;
};
PLAIT_FIELDS(Swapped, charge, place);

struct Point {
  float x, y, z;
};
PLAIT_FIELDS(Point, x, y, z);

struct Placed {
  Point place;
};
struct Derived : Placed {
  int charge;
};
PLAIT_FIELDS(Derived, place, charge);

struct Retyped {
  float place[3], charge;
};
PLAIT_FIELDS(Retyped, place, charge);

struct Renamed {
  float place[3];
  int count;
};
PLAIT_FIELDS(Renamed, place, count);

struct Undeclared {
  float first[3];
  int second;
};

TEST_P(Fields, ParametersShowTheirs) {
  REQUIRE_FEATURE(Feature::int8);
  const Kernel shown = kernel(kFieldsSource, "shown");
  const auto parameters = shown.parameters();
  const std::string body = "Body {place: f32[3] at 0, charge: i32 at 12; 16 bytes}";
  EXPECT_EQ(to_string(parameters[0].type),
            "Scene {tag: u32 at 0, lit: bool at 4, kind: u8 at 5, bodies: " + body +
                "[2] at 8, rows: f32[2][3] at 40, columns: f32[3][2] at 64; 88 bytes}");
  EXPECT_EQ(parameters[1].type, parameters[0].type);
  EXPECT_EQ(to_string(parameters[2].type), body + "[2]");
  EXPECT_EQ(parameters[3].type, data_type_of<float[3]>());
  EXPECT_FALSE(parameters[4].type);
}

TEST_P(Fields, BuffersThatLieOtherwiseAreRefusedByName) {
  const Kernel charge = kernel(kFieldsSource, "charge");
  const Charged more = {{0, 0, 10}, 100};
  auto list = device.commands();
  const auto take = [&](const AnyBuffer& bodies) {
    list.dispatch(charge, threads(1), bodies, more);
  };
  const auto swapped = device.buffer<Swapped>(4, {.label = "swapped"});
  for (int again = 0; again < 2; ++again) {
    EXPECT_ERROR(take(swapped), kRefused, "in buffer 'swapped' field 'place' is at byte 4, not 0");
  }
  EXPECT_ERROR(take(AnyBuffer(swapped).reshape({2, 2}).slice(1, 1)), kRefused, "field 'place'");
  EXPECT_ERROR(list.dispatch(charge, threads(4), per_thread(swapped), more), kRefused, "'place'");
  EXPECT_ERROR(take(list.temporary<Swapped>({1})), kRefused, "field 'place'");
  EXPECT_ERROR(take(device.buffer<Retyped>(1)), kRefused, "field 'charge' is f32, not i32");
  EXPECT_ERROR(take(device.buffer<Renamed>(1)), kRefused, "there is no field 'charge'");
  EXPECT_EQ(list.size(), 0);

  const auto bodies = device.buffer_from(std::vector<Charged>{{{0, 2, 0}, 1}});
  take(bodies);
  take(bodies.as<Derived>());
  take(bodies.reinterpret<Undeclared>());
  take(bodies.reinterpret<Swapped>().reinterpret(charge.parameters()[0].type));
  list.submit();
  EXPECT_EQ(bodies.read()[0].charge, 481);
}

TEST_P(Fields, ValuesArePutInOrderByName) {
  const Kernel charge = kernel(kFieldsSource, "charge");
  const auto bodies = device.buffer_from(std::vector<Charged>{{{0, 1, 0}, 0}});
  auto list = device.commands();
  EXPECT_ERROR(list.dispatch(charge, threads(1), bodies, Retyped{}), kRefused,
               "in the value field 'charge' is f32, not i32");
  EXPECT_ERROR(list.dispatch(charge, threads(1), bodies, Renamed{}), kRefused, "no field 'charge'");
  list.dispatch(charge, threads(1), bodies, Swapped{1, {0, 0, 2}});
  const std::size_t last = list.dispatch(charge, threads(1), bodies, named("more", Swapped{}));
  Program program = list.finish();
  program.set(last, "more", Swapped{100, {0, 0, 40}});
  program.submit();
  EXPECT_EQ(bodies.read()[0].charge, 143);
}

TEST_P(Fields, CopiesRebindingsAndTypedHandlesCompareThemToo) {
  const auto bodies = device.buffer<Charged>(1);
  const auto swapped = device.buffer<Swapped>(1);
  auto list = device.commands();
  EXPECT_ERROR(list.copy(swapped, bodies), kRefused, "field 'place' is at byte 4, not 0");
  EXPECT_ERROR(swapped.as<Charged>(), kRefused, "field 'place' is at byte 4, not 0");
  list.dispatch(kernel(kFieldsSource, "charge"), threads(1), bodies, Charged{});
  Program program = list.finish();
  EXPECT_ERROR(program.rebind({{bodies, swapped}}), kRefused, "field 'place' is at byte 4, not 0");
  EXPECT_ERROR(program.set(0, "bodies", swapped), kRefused, "field 'place' is at byte 4, not 0");
}

struct Tight {
  float last;
  Swapped inner;
  float rows[2][3], list[2], lanes[3];
  uint32_t on;
};
PLAIT_FIELDS(Tight, last, inner, rows, list, lanes, on);

TEST_P(Fields, AValueIsPaddedAsItsLayoutAsks) {
  const Kernel padded = kernel(kFieldsSource, "padded");
  EXPECT_THAT(to_string(padded.parameters()[0].type),
              HasSubstr("{on: u32 at 0, lanes: f32[3] at 16, list: f32[2, 16 bytes apart] at 32, "
                        "rows: f32[2, 16 bytes apart][3] at 64"));
  const auto out = device.buffer<float>(4);
  auto list = device.commands();
  list.dispatch(padded, threads(1),
                Tight{100, {10, {}}, {{0, 0, 0}, {0, 0, 7}}, {0, 5}, {0, 0, 1}, 1},
                out.reshape({1, 4}));
  list.submit();
  EXPECT_THAT(out.slice(0, 3).read(), ElementsAre(5, 7, 111));
}

TEST_P(Fields, ALastAxisThatContradictsTheLanesIsRefused) {
  const Kernel lanes = kernel(kFieldsSource, "lanes");
  const auto points = device.buffer<float>(12), maps = device.buffer<float>(24);
  auto list = device.commands();
  const auto take = [&](const AnyBuffer& first, const AnyBuffer& second) {
    list.dispatch(lanes, threads(1), first, second, Point{1, 0, 0});
  };
  for (const Shape& shape : {Shape{3, 4}, Shape{6, 2}, Shape{1, 3, 4}, Shape{3, 4, 1}}) {
    EXPECT_ERROR(take(points.reshape(shape), maps), kRefused, "the last axis of");
  }
  for (const Shape& shape : {Shape{4, 3, 2}, Shape{6, 4}, Shape{3, 2, 4}}) {
    EXPECT_ERROR(take(points, maps.reshape(shape)), kRefused, "(f32[2][3]), which the last axis");
  }
  EXPECT_ERROR(take(device.buffer<std::array<int, 3>>(1), maps), kRefused, "is i32[3], not f32[3]");
  EXPECT_ERROR(list.dispatch(lanes, threads(1), points, maps, std::array{1, 2, 3}), kRefused,
               "is i32[3], not f32[3]");
  EXPECT_EQ(list.size(), 0);
  for (const Shape& shape : {Shape{4, 3}, Shape{2, 6}, Shape{12, 1}})
    take(points.reshape(shape), maps);
  for (const Shape& shape : {Shape{4, 2, 3}, Shape{8, 3}, Shape{4, 6}})
    take(points, maps.reshape(shape));
  take(points.reinterpret<Point>(), maps);
  list.submit();
  EXPECT_EQ(points.read()[0], 7);
}

TEST(DataTypes, ImpossibleOnesAreRefused) {
  const DataType word = DataType::number(DType::u32);
  EXPECT_ERROR(DataType::structure("S", 8, {{"a", word, 0}, {"b", word, 2}}), kRefused, "overlaps");
  EXPECT_ERROR(DataType::structure("S", 8, {{"a", word, 0}, {"a", word, 4}}), kRefused, "twice");
  EXPECT_ERROR(DataType::structure("S", 6, {{"a", word, 4}}), kRefused, "past its end");
  EXPECT_ERROR(DataType::array(word, 2, 3), kRefused, "stride");
  EXPECT_ERROR(DataType::array(word, SIZE_MAX), kRefused, "has 1 to");
  EXPECT_ERROR(DataType().size(), kRefused, "empty handle");
  DataType deep = word;
  EXPECT_ERROR(for (int i = 0; i < 100; ++i) deep = DataType::array(deep, 1), kRefused, "nest");
}

// The same fields in a random order, with random gaps. Each u32 notes its place under its path.
using Places = std::map<std::string, std::size_t>;
DataType shuffled_struct(uint32_t shape, std::mt19937& order, int depth, Places& places) {
  std::vector<uint32_t> members = iota(2 + shape % 3);
  std::ranges::shuffle(members, order);
  std::vector<Field> fields;
  std::size_t end = 0;
  for (const uint32_t member : members) {
    std::mt19937 choose(shape + member);
    Places inner;
    DataType type = DataType::number(DType::u32);
    if (depth > 0 && choose() % 2 == 0) type = shuffled_struct(choose(), order, depth - 1, inner);
    if (inner.empty()) inner[""] = 0;
    const std::size_t count = 1 + choose() % 3,
                      stride = type.size() + (inner.size() > 1 ? order() % 3 : 0);
    if (count > 1) type = DataType::array(type, count, stride);
    const Field& field =
        fields.emplace_back(Field{"m" + std::to_string(member), type, end + order() % 5});
    end = field.offset + type.size();
    for (std::size_t i = 0; i < count; ++i) {
      for (const auto& [path, at] : inner) {
        places[field.name + "[" + std::to_string(i) + "]" + path] = field.offset + i * stride + at;
      }
    }
  }
  return DataType::structure("", end + order() % 3, fields);
}

TEST(DataTypes, EachFieldOfARandomStructIsCopiedToThatOfItsName) {
  std::mt19937 random(1);
  for (uint32_t shape = 0; shape < 200; ++shape) {
    Places here, there;
    const DataType from_type = shuffled_struct(shape, random, 2, here);
    const DataType to_type = shuffled_struct(shape, random, 2, there);
    std::vector<std::byte> from(2 * from_type.size()), to(2 * to_type.size());
    std::ranges::generate(from, [&] { return static_cast<std::byte>(random()); });
    copy_fields(from_type, from, to_type, to);
    for (const auto& [path, at] : here) {
      ASSERT_EQ(std::memcmp(&from[from_type.size() + at], &to[to_type.size() + there.at(path)], 4),
                0)
          << path << " of " << to_string(from_type) << " into " << to_string(to_type);
    }
    EXPECT_EQ(layout_difference(from_type, to_type).empty(),
              here == there && from_type.size() == to_type.size());
  }
}

}  // namespace
}  // namespace plait::test
