#pragma once

#include <cstdint>

// What a worker makes for an image step's second input, and kernels read. nvcc builds this too.
// A kernel must stay within its memory whatever a table holds.
namespace fgpu {

inline constexpr std::uint32_t kLevels = 256;

// A Resample's table is of int32: `taps` weights for each output position, and then for each the input
// position of its first weight. Those never fall, nor rise faster than the input's length over the output's.
// Weights that lie past the input's end are 0.

/// A weight of 1 is 1 << kWeightBits.
inline constexpr std::uint32_t kWeightBits = 22;
/// `taps` is a multiple of this, so that a GPU can load so many at once.
inline constexpr std::uint32_t kTapsAtOnce = 4;

/// Only a single pass of a BoxBlur may reach further, where each pass reaches `radius` + 1 pixels.
inline constexpr std::uint32_t kMaxBlurReach = 60;

struct ColourTable {
  static constexpr std::uint32_t kSteps = 4096;

  /// Each channel's levels as linear light.
  float light[3][kLevels];
  /// From those to linear sRGB, by rows. ShiftLab ignores it.
  float matrix[9];
  /// The level for linear light `x` is at sqrt(x) * (kSteps - 1). The root spends the steps where sRGB is
  /// steepest, which keeps the error under a twentieth of a level.
  std::uint8_t level[kSteps];
};

}  // namespace fgpu
