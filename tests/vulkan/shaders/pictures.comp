#version 450
layout(local_size_x = 2, local_size_y = 2) in;
layout(binding = 0) uniform sampler2D source;
layout(binding = 1, r32f) uniform writeonly image2D target;
layout(binding = 2) buffer Sizes { int widths[]; };
float look_up(sampler2D picture, vec2 place) { return textureLod(picture, place, 0).x; }
void main() {
  const ivec2 texel = ivec2(gl_GlobalInvocationID.xy);
  imageStore(target, texel, vec4(2 * look_up(source, (vec2(texel.yx) + 0.5) / 2)));
  widths[0] = textureSize(source, 0).x;
}
