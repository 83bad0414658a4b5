// It reads normals, vertex colours and polygons, concave ones too, and faces without normals are
// flat. Of a material it takes Kd, Ke, Ns and Pm, and illum 6 or 7 means glass. It ignores
// textures, lines and curves.
#pragma once

#include <string>
#include <vector>

#include "scene.hpp"

namespace pathtrace {

/// The faces of a Wavefront OBJ file, moved and scaled to where a scene belongs. What is wrong with
/// its materials goes to `warnings`. Throws std::runtime_error with the path and the cause.
Scene read_obj(const std::string& path, std::vector<std::string>& warnings);

}  // namespace pathtrace
