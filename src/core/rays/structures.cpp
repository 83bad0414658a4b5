// Checks the descriptions of acceleration structures, and makes them.
#include <algorithm>
#include <cmath>
#include <set>

#include <plait/device.hpp>

#include "base/error.hpp"
#include "core/common/internal.hpp"
#include "core/common/layout.hpp"
#include "core/state/device_state.hpp"
#include "core/state/structure_state.hpp"

namespace plait {

using namespace detail;

namespace {

// A build's data holds the addresses of all geometries, and Operand::address_at has only 16 bits.
constexpr std::size_t kMostGeometries = 4000;
constexpr std::uint32_t kMostId = (1 << 24) - 1;
constexpr std::size_t kRecordFloats = sizeof(hal::InstanceRecord) / sizeof(float);

void check_limit(const DeviceState& device, const char* what, std::uint64_t count,
                 std::uint64_t most, const char* things) {
  if (count <= most) return;
  fail(Errc::unsupported, "{}: {} {} are past the limit of {} on device {}", what, count, things,
       most, device.traits.info.id);
}

void check_owner(const DeviceState& device, const std::string& name, const Allocation* allocation) {
  if (allocation == nullptr) fail(Errc::invalid_argument, "{} is an empty handle", name);
  if (allocation->device.get() == &device) return;
  fail(Errc::wrong_device, "{} is {} of another device ({}) than this one ({})", name,
       allocation->name(), allocation->device->traits.info.id, device.traits.info.id);
}

const Layout& own_layout(const DeviceState& device, const std::string& name,
                         const AnyBuffer& buffer) {
  check_owner(device, name, buffer ? &Internal::allocation(buffer) : nullptr);
  return Internal::layout(buffer);
}

struct Rows {
  std::uint64_t count;
  std::int64_t stride;  // In bytes.
};

// Nothing if the view is no evenly spaced run of rows, each of at least so many bytes of floats.
std::optional<Rows> find_rows(const Layout& layout, std::int64_t least) {
  const auto element = static_cast<std::int64_t>(layout.element_bytes);
  std::size_t axes = layout.shape.size();
  std::int64_t row = element;
  if (layout.dtype == DType::f32 && axes == 1) {
    if (!layout.dense || bytes_in(layout) % least != 0) return std::nullopt;
    return Rows{bytes_in(layout) / static_cast<std::uint64_t>(least), least};
  }
  if (layout.dtype == DType::f32 && axes > 1 && layout.strides[axes - 1] == 1) {
    row *= layout.shape[--axes];
  } else if (layout.dtype != DType::opaque) {
    return std::nullopt;
  }
  if (row < least || !(layout.dense || axes == 1)) return std::nullopt;
  const std::uint64_t count = bytes_in(layout) / row;
  if (count <= 1) return Rows{count, least};
  const std::int64_t stride = layout.dense ? row : layout.strides[0] * element;
  if (stride < least || stride > UINT32_MAX) return std::nullopt;
  return Rows{count, stride};
}

Rows rows_of(const DeviceState& device, const std::string& name, const AnyBuffer& buffer,
             std::int64_t floats, std::int64_t alignment) {
  const Layout& layout = own_layout(device, name, buffer);
  const std::optional<Rows> rows = find_rows(layout, floats * 4);
  if (!rows) {
    fail(Errc::invalid_argument,
         "{} must be rows that begin with {} floats (structs, an f32 matrix, or dense f32), not {}",
         name, floats, describe(layout));
  }
  const std::uint64_t address = Internal::allocation(buffer).address() + layout.first_byte;
  if (rows->count != 0 && (rows->stride % alignment != 0 || address % alignment != 0)) {
    fail(Errc::invalid_argument,
         "{} must lie at multiples of {} bytes, but start at byte {} and are {} apart", name,
         alignment, layout.first_byte, rows->stride);
  }
  check_limit(device, name.c_str(), rows->count, UINT32_MAX, "rows");
  return *rows;
}

hal::Geometry geometry_of(const DeviceState& device, std::size_t index, const Triangles& given) {
  const std::string name = text("bottom_level: triangles[{}]", index);
  const Rows vertices = rows_of(device, name + ".vertices", given.vertices, 3, 4);
  std::uint64_t corners = vertices.count;
  std::size_t index_bytes = 0;
  if (given.indices) {
    const Layout& layout = own_layout(device, name + ".indices", given.indices);
    if (!layout.dense || (layout.dtype != DType::u16 && layout.dtype != DType::u32)) {
      fail(Errc::invalid_argument, "{}.indices must be dense u16 or u32, not {}", name,
           describe(layout));
    }
    corners = layout.count;
    index_bytes = layout.element_bytes;
    if (corners != 0 && vertices.count == 0) {
      fail(Errc::invalid_argument, "{} has {} indices, but no vertices", name, corners);
    }
  }
  if (corners % 3 != 0) {
    fail(Errc::invalid_argument, "{} has {} {}, which are not three for each triangle", name,
         corners, given.indices ? "indices" : "vertices and no indices");
  }
  check_limit(device, name.c_str(), corners / 3, UINT32_MAX, "triangles");
  return {static_cast<std::uint32_t>(corners / 3), static_cast<std::uint32_t>(vertices.count),
          static_cast<std::uint32_t>(vertices.stride), static_cast<std::uint32_t>(index_bytes),
          given.opaque};
}

hal::Geometry geometry_of(const DeviceState& device, std::size_t index, const Boxes& given) {
  const Rows boxes =
      rows_of(device, text("bottom_level: boxes[{}].bounds", index), given.bounds, 6, 8);
  return {.count = static_cast<std::uint32_t>(boxes.count),
          .stride = static_cast<std::uint32_t>(boxes.stride),
          .opaque = given.opaque};
}

hal::InstanceRecord record_of(const DeviceState& device, std::size_t index, const Instance& given) {
  const auto name = [&](const char* field) {
    return text("top_level: instances[{}].{}", index, field);
  };
  Allocation* bottom = Internal::allocation(given.geometry);
  if (bottom == nullptr || bottom->device.get() != &device) {
    check_owner(device, name("geometry"), bottom);
  }
  if (given.id > kMostId || given.hit_group > kMostId) {
    fail(Errc::invalid_argument, "{} is {}, and the limit is {}",
         name(given.id > given.hit_group ? "id" : "hit_group"), std::max(given.id, given.hit_group),
         kMostId);
  }
  for (const float number : given.transform) {
    if (!std::isfinite(number))
      fail(Errc::invalid_argument, "{} has {}", name("transform"), number);
  }
  return {given.transform,
          given.id & kMostId,
          given.mask,
          given.hit_group & kMostId,
          0,
          StructureState::of(given.geometry).object().handle};
}

template <class Level>
Level make(const std::shared_ptr<DeviceState>& device, hal::Rays& rays, hal::StructureInfo info,
           std::string_view label) {
  auto* state = new StructureState(info.primitive == hal::Primitive::instance);
  auto level = Internal::object<Level>(state->begin(device, 1));
  state->label = label;
  state->sizes = rays.measure(info);
  state->charge(state->sizes.bytes);
  auto made = state->create([&] { return rays.create_structure(info); });
  if (!made) {
    fail(Errc::out_of_memory, "device {} has no room for the {} bytes of {}",
         device->traits.info.id, state->sizes.bytes, state->name());
  }
  made->info = std::move(info);
  state->adopt(std::move(made));
  return level;
}

}  // namespace

BottomLevel Device::bottom_level(const BottomLevelDesc& desc) const {
  const auto& device = Internal::state(*this, "device");
  hal::Rays& rays = require_rays(*device, "bottom_level");
  if (desc.triangles.empty() == desc.boxes.empty()) {
    fail(Errc::invalid_argument, "bottom_level takes either triangles or boxes, but got {}",
         desc.boxes.empty() ? "neither" : "both; make one of each, and a top level of the two");
  }
  check_limit(*device, "bottom_level", desc.triangles.size() + desc.boxes.size(),
              std::min<std::uint64_t>(kMostGeometries, rays.limits().geometries), "geometries");
  hal::StructureInfo info = {
      desc.boxes.empty() ? hal::Primitive::triangle : hal::Primitive::box, desc.refittable, {}};
  std::vector<StructureState::Input> inputs;
  for (const Triangles& triangles : desc.triangles) {
    info.geometries.push_back(geometry_of(*device, inputs.size(), triangles));
    inputs.push_back({triangles.vertices, triangles.indices});
  }
  for (const Boxes& boxes : desc.boxes) {
    info.geometries.push_back(geometry_of(*device, inputs.size(), boxes));
    inputs.push_back({boxes.bounds, {}});
  }
  std::uint64_t primitives = 0;
  for (const hal::Geometry& geometry : info.geometries) primitives += geometry.count;
  check_limit(*device, "bottom_level", primitives, rays.limits().primitives, "primitives");

  auto level = make<BottomLevel>(device, rays, std::move(info), desc.label);
  StructureState::of(level).inputs = std::move(inputs);
  return level;
}

TopLevel Device::top_level(const TopLevelDesc& desc) const {
  const auto& device = Internal::state(*this, "device");
  hal::Rays& rays = require_rays(*device, "top_level");
  const std::size_t count = desc.instances.size();
  check_limit(*device, "top_level", count, rays.limits().instances, "instances");
  std::vector<hal::InstanceRecord> records;
  records.reserve(count);
  for (const Instance& instance : desc.instances) {
    records.push_back(record_of(*device, records.size(), instance));
  }

  const hal::Geometry geometry = {.count = static_cast<std::uint32_t>(count),
                                  .stride = sizeof(hal::InstanceRecord)};
  auto level = make<TopLevel>(device, rays, {hal::Primitive::instance, desc.refittable, {geometry}},
                              desc.label);
  StructureState& state = StructureState::of(level);
  state.inputs.push_back({buffer_from(records, {.label = "instances"}), {}});
  std::set<const StructureState*> bottoms;
  std::set<std::pair<std::uint32_t, bool>> groups;
  for (std::size_t index = 0; index < count; ++index) {
    const Instance& instance = desc.instances[index];
    const StructureState& bottom = StructureState::of(instance.geometry);
    const bool boxes = bottom.info().primitive == hal::Primitive::box;
    if (bottoms.insert(&bottom).second) state.bottoms.push_back(instance.geometry);
    if (instance.mask != 0 && groups.emplace(instance.hit_group, boxes).second) {
      state.hit_groups.push_back({instance.hit_group, boxes, index});
    }
  }
  return level;
}

Buffer<float> TopLevel::transforms() const {
  const AnyBuffer& records = StructureState::of(*this).inputs[0].primitives;
  return records.reinterpret<float>().view({records.size(), 3, 4}, {kRecordFloats, 4, 1});
}

}  // namespace plait
