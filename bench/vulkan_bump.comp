#version 450
layout(local_size_x = 256) in;
layout(binding = 0) buffer Lane { float values[]; };
layout(push_constant) uniform Constants { float amount; };
void main() { values[gl_GlobalInvocationID.x] += amount; }
