// Draws that cover their whole target. Each gets one number as its instance index.
struct Corner {
  @builtin(position) position: vec4<f32>,
  @location(0) uv: vec2<f32>,
  @location(1) @interpolate(flat) number: u32,
}

@vertex
fn cover(@builtin(vertex_index) vertex: u32, @builtin(instance_index) number: u32) -> Corner {
  let uv = vec2(f32(vertex & 1), f32(vertex >> 1)) * 2;
  return Corner(vec4(uv.x * 2 - 1, 1 - uv.y * 2, 0, 1), uv, number);
}

@group(0) @binding(0) var image: texture_2d<f32>;
@group(0) @binding(1) var volume: texture_3d<f32>;
@group(0) @binding(2) var linear: sampler;
@group(0) @binding(3) var<storage, read> depths: array<f32>;

@fragment
fn shrink(at: Corner) -> @location(0) vec4<f32> {
  return textureSampleLevel(image, linear, at.uv, 0);
}

// The number is the slice.
@fragment
fn shrink_volume(at: Corner) -> @location(0) vec4<f32> {
  let slices = max(textureDimensions(volume).z / 2, 1);
  return textureSampleLevel(volume, linear, vec3(at.uv, (f32(at.number) + 0.5) / f32(slices)), 0);
}

// The number is the width.
@fragment
fn write_depth(at: Corner) -> @builtin(frag_depth) f32 {
  return depths[u32(at.position.y) * at.number + u32(at.position.x)];
}

fn texel(place: vec2<i32>) -> vec4<f32> {
  return textureLoad(image, clamp(place, vec2(0), vec2<i32>(textureDimensions(image)) - 1), 0);
}

// It filters by hand, since not every format can be filtered. The number asks for sRGB.
@fragment
fn show(at: Corner) -> @location(0) vec4<f32> {
  let place = at.uv * vec2<f32>(textureDimensions(image)) - 0.5;
  let first = vec2<i32>(floor(place));
  let part = round(fract(place) * 256) / 256;
  let top = mix(texel(first), texel(first + vec2(1, 0)), part.x);
  let bottom = mix(texel(first + vec2(0, 1)), texel(first + 1), part.x);
  let light = saturate(mix(top, bottom, part.y).rgb);
  let encoded = select(1.055 * pow(light, vec3(1 / 2.4)) - 0.055, 12.92 * light,
                       light <= vec3(0.0031308));
  return vec4(select(light, encoded, at.number != 0), 1);
}
