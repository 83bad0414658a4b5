struct Sprite {
  float4 box;
  float4 color;
};

[shader("vertex")]
float4 place(float2 corner : POSITION, uniform Sprite sprite) : SV_Position {
  return float4(sprite.box.xy + corner * sprite.box.zw, 0, 1);
}

[shader("fragment")]
float4 paint(uniform Sprite sprite) : SV_Target { return sprite.color; }
