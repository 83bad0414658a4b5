#pragma once

#include "picture.hpp"

/// A hazy landscape, with contrast to lift and edges to find.
Picture draw_picture();
