#pragma once

#include <cstddef>
#include <cstdint>

#include "broker/ops/portable.hpp"

namespace fgpu::ops {

struct ImageShape {
  int width;
  int height;
  int channels;

  [[nodiscard]] FGPU_PORTABLE int row_bytes() const { return width * channels; }
  [[nodiscard]] FGPU_PORTABLE int pixels() const { return width * height; }
  [[nodiscard]] FGPU_PORTABLE std::size_t row_offset(int y) const {
    return static_cast<std::size_t>(y) * static_cast<std::size_t>(row_bytes());
  }
};

/// Red, green, blue and alpha, from the lowest byte. Grey has three equal colours, and no alpha is opaque.
using Pixel = std::uint32_t;

inline constexpr Pixel kOpaque = 0xFF000000;

FGPU_PORTABLE int level_of(Pixel pixel, int channel) { return static_cast<int>(pixel >> 8 * channel & 0xFF); }

FGPU_PORTABLE int alpha_of(Pixel pixel) { return level_of(pixel, 3); }

/// `level(channel)` gives from 0 to 255.
template <int kChannels, typename Level>
FGPU_PORTABLE Pixel make_pixel(Level level) {
  const auto byte = [&](int channel) { return static_cast<Pixel>(level(channel)) << 8 * channel; };
  return byte(0) | byte(1) | byte(2) | (kChannels == 4 ? byte(3) : 0);
}

/// New colours, with the pixel's own alpha.
template <typename Level>
FGPU_PORTABLE Pixel recolour(Pixel pixel, Level level) {
  return make_pixel<3>(level) | (pixel & kOpaque);
}

/// From a word whose lowest bytes are a pixel as it is stored.
FGPU_PORTABLE Pixel widen(std::uint32_t stored, int channels) {
  return channels == 1 ? (stored & 0xFF) * 0x010101 | kOpaque : channels == 3 ? stored | kOpaque : stored;
}

FGPU_PORTABLE Pixel read_pixel(const std::uint8_t* image, int channels, int index) {
  const std::uint8_t* bytes = image + static_cast<std::size_t>(index) * static_cast<std::size_t>(channels);
  return widen(make_pixel<4>([&](int channel) { return channel < channels ? bytes[channel] : 0; }), channels);
}

FGPU_PORTABLE int clamp_to(int value, int least, int most) {
  return value < least ? least : value > most ? most : value;
}

/// Rounds down. NaN gives 0.
FGPU_PORTABLE int truncate_to_level(float value) {
  return static_cast<int>(value > 0 ? (value < 255 ? value : 255.0F) : 0.0F);
}

/// Rounds to nearest, for up to 255 * 255.
FGPU_PORTABLE int divide_by_255(int value) { return (value + 128 + ((value + 128) >> 8)) >> 8; }

/// ITU-R 601.
FGPU_PORTABLE int grey_of(Pixel pixel) {
  return (19595 * level_of(pixel, 0) + 38470 * level_of(pixel, 1) + 7471 * level_of(pixel, 2) + 32768) >> 16;
}

/// A product that is rounded before anything is added to it, as Pillow's are. The host's files are built with
/// -ffp-contract=off.
FGPU_PORTABLE float unfused_product(float one, float other) {
#ifdef __CUDA_ARCH__
  return __fmul_rn(one, other);
#else
  return one * other;
#endif
}

}  // namespace fgpu::ops
