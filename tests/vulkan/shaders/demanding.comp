// Each macro makes it ask for something that it cannot have.
#version 450
#extension GL_ARB_shader_clock : enable
layout(local_size_x = 1) in;
layout(binding = 0) buffer Y { uint y[]; };
#if defined(SHARED)
layout(constant_id = 0) const uint kRows = 1024;
shared uint pool[kRows * (kRows / 2 + 512)];
#elif defined(IMAGE)
layout(binding = 1, r32ui) uniform uimage2D picture;
#endif
void main() {
#if defined(SHARED)
  y[0] = pool[y[1]];
#elif defined(IMAGE)
  y[0] = imageLoad(picture, ivec2(0)).x;
#else
  y[0] = clock2x32ARB().x;
#endif
}
