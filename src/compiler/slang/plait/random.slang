// `import plait.random;` gives the random numbers of ops::random_uniform and ops::random_normal.
module plait_random;

// The high and the low word of a product.
[ForceInline] uint2 wide_product(uint a, uint b) {
#ifdef PLAIT_WORDS
  let middle = (a >> 16) * (b & 0xffff) + ((a & 0xffff) * (b & 0xffff) >> 16);
  let other = (a & 0xffff) * (b >> 16) + (middle & 0xffff);
  return uint2((a >> 16) * (b >> 16) + (middle >> 16) + (other >> 16), a * b);
#else
  let product = uint64_t(a) * b;
  return uint2(uint(product >> 32), uint(product));
#endif
}

/// Philox4x32-10, of Salmon and others, "Parallel random numbers: as easy as 1, 2, 3" (2011).
[ForceInline] public uint4 philox(uint4 counter, uint2 key) {
  [ForceUnroll] for (int round = 0; round < 10; ++round) {
    let a = wide_product(0xd2511f53, counter.x);
    let b = wide_product(0xcd9e8d57, counter.z);
    counter = uint4(b.x ^ counter.y ^ key.x, b.y, a.x ^ counter.w ^ key.y, a.y);
    key += uint2(0x9e3779b9, 0xbb67ae85);
  }
  return counter;
}

/// A multiple of 2^-24, from 0 to below 1.
[ForceInline] public float uniform_of(uint bits) { return float(bits >> 8) * (1.0 / (1 << 24)); }

/// Two independent numbers of mean 0 and deviation 1, by the method of Box and Muller.
[ForceInline] public float2 normals_of(uint2 bits) {
  let radius = sqrt(-2 * log(1 - uniform_of(bits.x)));
  let angle = 6.283185307179586 * uniform_of(bits.y);
  return radius * float2(cos(angle), sin(angle));
}

/// One of the 2^64 independent streams of a seed. Stream 0 has the elements that the operations
/// write for that seed, in row-major order. A uint2 is a 64-bit number with its low word first.
public struct Random {
  uint2 seed, stream;
  uint position;
  uint4 words;  // The block that the last number came from.

  [ForceInline] public __init(uint2 seed, uint2 stream) {
    this.seed = seed;
    this.stream = stream;
    position = 0;
    words = uint4(0);
  }
  [ForceInline] public __init(uint2 seed, uint stream = 0) {
    this = Random(seed, uint2(stream, 0));
  }
  [ForceInline] public __init(uint seed, uint stream = 0) { this = Random(uint2(seed, 0), stream); }
  [ForceInline] public __init(int seed, uint stream = 0) {
    this = Random(uint2(seed, seed >> 31), stream);
  }
  [ForceInline] public __init(uint64_t seed, uint stream = 0) {
    this = Random(uint2(uint(seed), uint(seed >> 32)), stream);
  }

  /// The stream's words 4 * number to 4 * number + 3.
  [ForceInline] public uint4 block(uint number) { return philox(uint4(number, 0, stream), seed); }

  // The number at any position.
  [ForceInline] public uint bits_at(uint at) { return word_in(block(at / 4), at); }
  [ForceInline] public float uniform_at(uint at) { return uniform_of(bits_at(at)); }
  [ForceInline] public float normal_at(uint at) { return normal_in(block(at / 4), at); }

  // The numbers in turn, from position 0.
  [ForceInline] [mutating] public uint next_bits() {
    let at = advance();
    return word_in(words, at);
  }
  [ForceInline] [mutating] public float next_uniform() { return uniform_of(next_bits()); }
  /// It takes two positions, from an even one, so it shares no word with the numbers around it.
  [ForceInline] [mutating] public float2 next_normals() {
    position += position & 1;
    let first = next_bits();
    return normals_of(uint2(first, word_in(words, position++)));
  }
  [ForceInline] [mutating] public float next_normal() { return next_normals().x; }

  [ForceInline] [mutating] uint advance() {
    if (position % 4 == 0) words = block(position / 4);
    return position++;
  }
}

[ForceInline] uint2 pair_in(uint4 block, uint at) { return (at & 2) == 0 ? block.xy : block.zw; }
[ForceInline] uint word_in(uint4 block, uint at) {
  return (at & 1) == 0 ? pair_in(block, at).x : pair_in(block, at).y;
}
[ForceInline] float normal_in(uint4 block, uint at) {
  let both = normals_of(pair_in(block, at));
  return (at & 1) == 0 ? both.x : both.y;
}
