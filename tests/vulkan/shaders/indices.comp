// One access for each value of `which`, at an index that the host gives.
#version 450
layout(local_size_x = 1) in;
layout(binding = 0) buffer Y { uint y[]; };
layout(binding = 0) buffer Pairs { uvec2 pairs[]; };
layout(binding = 1) buffer Listed {
  uint count;
  uint few[3];
  uint rest[];
};
layout(push_constant) uniform Values {
  uint which;
  uint index;
};
shared uint tile[4];
void main() {
  uint own[4] = {1, 2, 3, 4};
  if (which == 0) y[index] = 7;
  if (which == 1) pairs[index] = uvec2(7);
  if (which == 2) rest[index] = 7;
  if (which == 3) few[index] = 7;
  if (which == 4) atomicAdd(y[index], 7);
  if (which == 5) y[0] = y[index];
  if (which == 6) y[0] = own[index];
  if (which == 7) {
    tile[index] = 7;
    y[0] = tile[0];
  }
  if (which == 8) y[0] = 100 * pairs.length() + rest.length();
}
