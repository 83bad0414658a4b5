#include "obj.hpp"

#include <tiny_obj_loader.h>

#include <limits>
#include <numeric>
#include <span>
#include <stdexcept>

#include "obj_text.hpp"

namespace pathtrace {
namespace {

constexpr Material kClay = {{0.72F, 0.3F, 0.16F}};

Double3 triple(const double* numbers) { return {numbers[0], numbers[1], numbers[2]}; }

Float3 colour_of(Double3 given, double most) {
  return narrow(lower(upper(given, {}), {most, most, most}));
}

Material material_of(const tinyobj::material_t& given) {
  Material material = {colour_of(triple(given.diffuse), 0.9)};
  material.emission = colour_of(triple(given.emission), 100);
  material.roughness = static_cast<float>(std::sqrt(2 / (2 + std::max(given.shininess, 10.0))));
  // Beside a texture, which is not read, the colour is often black.
  if (!given.diffuse_texname.empty() && material.colour == Float3{}) material.colour = kClay.colour;
  if (given.metallic > 0.5) material.finish = Finish::metal;
  if (given.illum == 6 || given.illum == 7) material = {{1, 1, 1}, Finish::glass, 0};
  return material;
}

/// Cuts a polygon, which may be concave, into triangles by clipping ears. Calls add(a, b, c).
template <class Add>
void triangulate(std::span<const Double3> corners, const Add& add) {
  if (corners.size() == 3) return add(0, 1, 2);
  Double3 normal;
  for (std::size_t at = 2; at < corners.size(); ++at) {
    normal = normal + cross(corners[at - 1] - corners[0], corners[at] - corners[0]);
  }
  const auto turn = [&](std::size_t a, std::size_t b, std::size_t c) {
    return dot(cross(corners[b] - corners[a], corners[c] - corners[a]), normal);
  };
  const std::size_t count = corners.size();
  std::vector<std::size_t> next(count), dents;  // Only a dent can reach into an ear.
  for (std::size_t at = 0; at < count; ++at) {
    next[at] = (at + 1) % count;
    if (turn(at, next[at], (at + 2) % count) <= 0) dents.push_back(next[at]);
  }
  for (std::size_t a = 0, left = count, tried = 0; left >= 3; a = next[a]) {
    const std::size_t b = next[a], c = next[b];
    const auto inside = [&](std::size_t p) {
      const auto is = [&](std::size_t corner) { return corners[p] == corners[corner]; };
      return !is(a) && !is(b) && !is(c) && turn(a, b, p) >= 0 && turn(b, c, p) >= 0 &&
             turn(c, a, p) >= 0;
    };
    // One that crosses itself may have no ear, and is then cut anywhere.
    if (tried < left) {
      const bool ear = turn(a, b, c) >= 0 && std::none_of(dents.begin(), dents.end(), inside);
      tried = ear ? 0 : tried + 1;
      if (!ear) continue;
    }
    add(a, b, c);
    std::erase(dents, b);
    next[a] = c;
    --left;
  }
}

/// Positions that are centred, of unit size and just above the ground. Only those of faces count.
std::vector<Double3> place(const tinyobj::attrib_t& data, const tinyobj::mesh_t& mesh) {
  // Halving first keeps the largest doubles from overflowing.
  const auto at = [&](std::size_t vertex) { return triple(&data.vertices[3 * vertex]) * 0.5; };
  Double3 low = at(mesh.indices[0].vertex_index), high = low;
  for (const tinyobj::index_t& corner : mesh.indices) {
    low = lower(low, at(corner.vertex_index));
    high = upper(high, at(corner.vertex_index));
  }
  const Double3 size = high - low;
  const double longest = std::max({size.x, size.y, size.z});
  if (!std::isnormal(longest)) throw std::runtime_error("none of its faces has an area");
  const Double3 base = {std::midpoint(low.x, high.x), low.y, std::midpoint(low.z, high.z)};
  std::vector<Double3> placed(data.vertices.size() / 3);
  for (const tinyobj::index_t& corner : mesh.indices) {
    placed[corner.vertex_index] =
        (at(corner.vertex_index) - base) * (1 / longest) * 2 + Double3{0, 1e-3, 0};
  }
  return placed;
}

Scene convert(const tinyobj::ObjReader& file) {
  const tinyobj::attrib_t& data = file.GetAttrib();
  const tinyobj::mesh_t& mesh = file.GetShapes().at(0).mesh;
  const std::vector<Double3> positions = place(data, mesh);
  const bool tinted = data.colors.size() == data.vertices.size();
  const double brightest = tinted ? *std::max_element(data.colors.begin(), data.colors.end()) : 0;

  Scene scene;
  scene.materials = {tinted ? Material{{0.9F, 0.9F, 0.9F}} : kClay};
  for (const auto& given : file.GetMaterials()) scene.materials.push_back(material_of(given));
  for (std::size_t at = 0; at < positions.size(); ++at) {
    Vertex& vertex = scene.vertices.emplace_back(Vertex{narrow(positions[at])});
    if (tinted)
      vertex.tint = colour_of(triple(&data.colors[3 * at]) * (brightest > 2 ? 1.0 / 255 : 1), 1);
  }

  std::vector<Double3> polygon;
  for (std::size_t face = 0, first = 0; face < mesh.num_face_vertices.size(); ++face) {
    const auto corners = std::span(mesh.indices).subspan(first, mesh.num_face_vertices[face]);
    first += corners.size();
    polygon.clear();
    for (const auto& corner : corners) polygon.push_back(positions[corner.vertex_index]);
    triangulate(polygon, [&](std::size_t a, std::size_t b, std::size_t c) {
      if (cross(polygon[b] - polygon[a], polygon[c] - polygon[a]) == Double3{}) return;
      const auto add = [&](std::size_t corner) {
        scene.indices.push_back(corners[corner].vertex_index);
        const auto normal = static_cast<std::size_t>(corners[corner].normal_index);
        return normal < data.normals.size() / 3 ? narrow(unit(triple(&data.normals[3 * normal])))
                                                : Float3{};
      };
      scene.faces.push_back(
          {{add(a), add(b), add(c)}, static_cast<std::uint32_t>(mesh.material_ids[face] + 1)});
    });
  }
  if (scene.faces.empty()) throw std::runtime_error("none of its faces has an area");
  return scene;
}

}  // namespace

Scene read_obj(const std::string& path, std::vector<std::string>& warnings) try {
  tinyobj::ObjReaderConfig config;
  config.triangulate = false;  // Its own way fills in the dents of concave faces.
  config.vertex_color = false;
  tinyobj::ObjReader file;
  const ObjText text = read_obj_text(path, warnings);
  if (!file.ParseFromString(text.model, text.materials, config)) {
    throw std::runtime_error(file.Error());
  }
  return convert(file);
} catch (const std::runtime_error& error) {
  throw std::runtime_error("cannot read " + path + ": " + error.what());
}

}  // namespace pathtrace
