#pragma once

#include <type_traits>

#include "broker/ops/image/colour_effects.hpp"
#include "broker/ops/image/effects.hpp"

// The arguments of the image kernels, and the arithmetic that both devices' versions of them share.
// A GPU's kernels rely on the launch shapes that lowering gives them. The CPU's ignore those.
namespace fgpu::ops {

#define FGPU_IMAGE_EFFECTS(each)                                                                          \
  each(ChangeMode) each(Premultiply) each(Unpremultiply) each(FlattenOnWhite) each(LookUp) each(Contrast) \
      each(Saturate) each(Sharpen) each(Convolve) each(Composite) each(MixColours) each(ShiftLab)

/// Any one effect.
class AnyEffect {
 public:
  AnyEffect() = default;

#define FGPU_CONSTRUCTOR(Effect) \
  explicit AnyEffect(const Effect& effect) : kind_(Kind::Effect), as_##Effect(effect) {}
  FGPU_IMAGE_EFFECTS(FGPU_CONSTRUCTOR)
#undef FGPU_CONSTRUCTOR

  template <typename Use>
  FGPU_PORTABLE void visit(Use use) const {
    switch (kind_) {
#define FGPU_CASE(Effect) \
  case Kind::Effect:      \
    return use(as_##Effect);
      FGPU_IMAGE_EFFECTS(FGPU_CASE)
#undef FGPU_CASE
    }
  }

 private:
#define FGPU_ENUMERATOR(Effect) Effect,
  enum class Kind : std::uint8_t { FGPU_IMAGE_EFFECTS(FGPU_ENUMERATOR) };
#undef FGPU_ENUMERATOR

  Kind kind_;
  union {
#define FGPU_MEMBER(Effect) Effect as_##Effect;
    FGPU_IMAGE_EFFECTS(FGPU_MEMBER)
#undef FGPU_MEMBER
  };
};

struct Resample {
  int taps;

  /// Sums wrap, whatever the weights, and start from this.
  static constexpr std::uint32_t kHalf = 1U << (kWeightBits - 1);

  static FGPU_PORTABLE int level_of_sum(std::uint32_t sum) {
    return clamp_to(static_cast<std::int32_t>(sum) >> kWeightBits, 0, 255);
  }
};

/// A Resample's second input.
struct ResampleTable {
  const std::uint32_t* words;
  int taps;
  int to_length;
  int from_length;

  [[nodiscard]] FGPU_PORTABLE const std::uint32_t* weights(int position) const {
    return words + position * taps;
  }

  /// Within the input, whatever the table says.
  [[nodiscard]] FGPU_PORTABLE int first(int position) const {
    return clamp_to(static_cast<std::int32_t>(words[to_length * taps + position]), 0, from_length - 1);
  }
};

struct BoxBlur {
  bool is_vertical;
  int passes;
  int radius;
  std::uint32_t weight;
  std::uint32_t edge_weight;

  /// From the sum of the levels within the radius, and that of the two just outside it.
  [[nodiscard]] FGPU_PORTABLE std::uint32_t level(std::uint32_t inner, std::uint32_t edges) const {
    return (inner * weight + edges * edge_weight + (1U << 23)) >> 24;
  }
};

struct Rearrange {
  bool flip_x;
  bool flip_y;
  bool swap_axes;
  int left;
  int top;
  std::uint32_t fill;

  /// The index of the input's pixel for this one of the output's, or -1 if there is none.
  [[nodiscard]] FGPU_PORTABLE int source(const ImageShape& input, int to_x, int to_y) const {
    const int x = swap_axes ? to_y + top : to_x + left;
    const int y = swap_axes ? to_x + left : to_y + top;
    if (x < 0 || x >= input.width || y < 0 || y >= input.height) {
      return -1;
    }
    return (flip_y ? input.height - 1 - y : y) * input.width + (flip_x ? input.width - 1 - x : x);
  }
};

/// The output overlaps neither input. Images may start at any byte.
struct ImageArguments {
  std::uint8_t* to;
  ImageShape to_shape;
  ImageInputs inputs;
  /// Whichever the kernel takes.
  union {
    AnyEffect effect;
    Resample resample;
    BoxBlur blur;
    Rearrange rearrange;
  };

  [[nodiscard]] FGPU_PORTABLE ResampleTable resample_table(int ImageShape::* length) const {
    return {reinterpret_cast<const std::uint32_t*>(inputs.second), resample.taps, to_shape.*length,
            inputs.shape.*length};
  }
};

/// Calls `use` with the number of channels as a type.
template <typename Use>
FGPU_PORTABLE void with_channels(int channels, Use use) {
  if (channels == 1) {
    use(std::integral_constant<int, 1>());
  } else if (channels == 3) {
    use(std::integral_constant<int, 3>());
  } else {
    use(std::integral_constant<int, 4>());
  }
}

// How a GPU's blocks divide the work. Each is a warp wide, and the grid has one dimension.
inline constexpr int kWarpThreads = 32;
inline constexpr int kImageBlockWarps = 8;
inline constexpr int kImageBlockThreads = kWarpThreads * kImageBlockWarps;
/// A tile is a warp's threads each way.
inline constexpr int kTileSide = kWarpThreads;
/// An odd stride lets a warp read a tile's rows or its columns without bank conflicts.
inline constexpr int kTileStride = kTileSide + 1;
inline constexpr int kEffectThreadPixels = 4;
/// A block blurs this many positions of kTileSide lines,
inline constexpr int kBlurBlockLength = 64;
/// and past kMaxBlurReach a thread blurs at least this many of one.
inline constexpr int kLeastBlurRun = 32;

FGPU_PORTABLE int divide_up(int count, int step) { return (count - 1) / step + 1; }

FGPU_PORTABLE int wide_blur_run(const BoxBlur& blur) {
  return blur.radius / 4 > kLeastBlurRun ? blur.radius / 4 : kLeastBlurRun;
}

}  // namespace fgpu::ops
