#pragma once

#include <cmath>

#include "broker/ops/image/effects.hpp"

// The effects that work on linear light. Their second input is a ColourTable.
namespace fgpu::ops {

struct Triple {
  float first;
  float second;
  float third;

  [[nodiscard]] FGPU_PORTABLE float dot(float x, float y, float z) const {
    return first * x + second * y + third * z;
  }
};

FGPU_PORTABLE const ColourTable& colour_table(const ImageInputs& inputs) {
  return *reinterpret_cast<const ColourTable*>(inputs.second);
}

FGPU_PORTABLE Triple light_of(const ColourTable& table, Pixel pixel) {
  return {table.light[0][level_of(pixel, 0)], table.light[1][level_of(pixel, 1)],
          table.light[2][level_of(pixel, 2)]};
}

/// Clips to sRGB. NaN is black.
FGPU_PORTABLE Pixel with_light(const ColourTable& table, Pixel pixel, Triple light) {
  return recolour(pixel, [&](int c) {
    const float value = c == 0 ? light.first : c == 1 ? light.second : light.third;
    const float step = sqrtf(value > 0 ? (value < 1 ? value : 1.0F) : 0.0F) * (ColourTable::kSteps - 1);
    return table.level[static_cast<int>(step + 0.5F)];  // NOLINT(bugprone-incorrect-roundings): not negative.
  });
}

struct MixColours {
  FGPU_PORTABLE Pixel operator()(const ImageInputs& inputs, Pixel pixel, int) const {
    const ColourTable& table = colour_table(inputs);
    const Triple light = light_of(table, pixel);
    const float* m = table.matrix;
    return with_light(
        table, pixel,
        {light.dot(m[0], m[1], m[2]), light.dot(m[3], m[4], m[5]), light.dot(m[6], m[7], m[8])});
  }
};

/// L*, a* and b* are linear in the compressed X, Y and Z, so a shift adds a constant to each of those.
struct ShiftLab {
  Triple shift;

  FGPU_PORTABLE Pixel operator()(const ImageInputs& inputs, Pixel pixel, int) const {
    constexpr float kWhiteX = 0.95047F;
    constexpr float kWhiteZ = 1.08883F;
    const ColourTable& table = colour_table(inputs);
    const Triple light = light_of(table, pixel);
    const float x = light.dot(0.4124564F / kWhiteX, 0.3575761F / kWhiteX, 0.1804375F / kWhiteX);
    const float y = light.dot(0.2126729F, 0.7151522F, 0.0721750F);
    const float z = light.dot(0.0193339F / kWhiteZ, 0.1191920F / kWhiteZ, 0.9503041F / kWhiteZ);
    const Triple xyz{kWhiteX * expand(compress(x) + shift.first), expand(compress(y) + shift.second),
                     kWhiteZ * expand(compress(z) + shift.third)};
    return with_light(
        table, pixel,
        {xyz.dot(3.2404542F, -1.5371385F, -0.4985314F), xyz.dot(-0.9692660F, 1.8760108F, 0.0415560F),
         xyz.dot(0.0556434F, -0.2040259F, 1.0572252F)});
  }

 private:
  /// Below this the cube root gives way to a straight line.
  static constexpr float kKnee = 6.0F / 29;
  static constexpr float kSlope = 3 * kKnee * kKnee;
  static constexpr float kBlack = 4.0F / 29;

  static FGPU_PORTABLE float compress(float value) {
#ifdef __CUDA_ARCH__
    const float root = __powf(value, 1.0F / 3);
#else
    const float root = powf(value, 1.0F / 3);
#endif
    return value > kKnee * kKnee * kKnee ? root : value * (1 / kSlope) + kBlack;
  }

  static FGPU_PORTABLE float expand(float value) {
    return value > kKnee ? value * value * value : kSlope * (value - kBlack);
  }
};

}  // namespace fgpu::ops
