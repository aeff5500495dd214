#pragma once

#include "broker/ops/image/pixel.hpp"
#include "protocol/ops/image_tables.hpp"

// An effect is an operation that keeps the image's size: `effect(inputs, pixel, index)` gives the new pixel
// at that index. One kernel runs them all. The arithmetic is that which gives Pillow's bytes.
namespace fgpu::ops {

struct ImageInputs {
  const std::uint8_t* from;
  const std::uint8_t* second;
  ImageShape shape;
};

struct ChangeMode {
  bool to_grey;

  FGPU_PORTABLE Pixel operator()(const ImageInputs&, Pixel pixel, int) const {
    return to_grey ? static_cast<Pixel>(grey_of(pixel)) : pixel;
  }
};

struct Premultiply {
  FGPU_PORTABLE Pixel operator()(const ImageInputs&, Pixel pixel, int) const {
    return recolour(pixel, [&](int c) { return divide_by_255(level_of(pixel, c) * alpha_of(pixel)); });
  }
};

struct Unpremultiply {
  FGPU_PORTABLE Pixel operator()(const ImageInputs&, Pixel pixel, int) const {
    const int alpha = alpha_of(pixel);
    if (alpha == 0 || alpha == 255) {
      return pixel;
    }
    return recolour(pixel, [&](int c) { return clamp_to(255 * level_of(pixel, c) / alpha, 0, 255); });
  }
};

/// For an opaque `under`.
FGPU_PORTABLE Pixel paste(Pixel under, Pixel over, int alpha) {
  return recolour(under, [&](int c) {
    return divide_by_255(level_of(under, c) * (255 - alpha) + level_of(over, c) * alpha);
  });
}

struct FlattenOnWhite {
  FGPU_PORTABLE Pixel operator()(const ImageInputs&, Pixel pixel, int) const {
    return paste(~Pixel{0}, pixel, alpha_of(pixel));
  }
};

struct LookUp {
  FGPU_PORTABLE Pixel operator()(const ImageInputs& inputs, Pixel pixel, int) const {
    return make_pixel<4>([&](int c) { return inputs.second[c * kLevels + level_of(pixel, c)]; });
  }
};

/// Multiplies each colour's distance from a grey.
FGPU_PORTABLE Pixel spread_from(int grey, Pixel pixel, float factor) {
  return recolour(pixel, [&](int c) {
    return truncate_to_level(static_cast<float>(grey) +
                             unfused_product(factor, static_cast<float>(level_of(pixel, c) - grey)));
  });
}

struct Contrast {
  float factor;

  FGPU_PORTABLE Pixel operator()(const ImageInputs& inputs, Pixel pixel, int) const {
    const auto sum = static_cast<double>(*reinterpret_cast<const std::uint64_t*>(inputs.second));
    const double mean = sum / inputs.shape.pixels() + 0.5;
    return spread_from(static_cast<int>(mean < 255 ? mean : 255), pixel, factor);
  }
};

struct Saturate {
  float factor;

  FGPU_PORTABLE Pixel operator()(const ImageInputs&, Pixel pixel, int) const {
    return spread_from(grey_of(pixel), pixel, factor);
  }
};

struct Sharpen {
  int percent;
  int threshold;

  FGPU_PORTABLE Pixel operator()(const ImageInputs& inputs, Pixel pixel, int index) const {
    const Pixel blurred = read_pixel(inputs.second, inputs.shape.channels, index);
    return make_pixel<4>([&](int c) {
      const int level = level_of(pixel, c);
      const int detail = level - level_of(blurred, c);
      return detail > threshold || -detail > threshold ? clamp_to(level + detail * percent / 100, 0, 255)
                                                       : level;
    });
  }
};

struct Convolve {
  int width;
  int height;
  float offset;

  FGPU_PORTABLE Pixel operator()(const ImageInputs& inputs, Pixel pixel, int index) const {
    const ImageShape& shape = inputs.shape;
    const int left = index % shape.width - width / 2;
    const int bottom = index / shape.width + height / 2;
    if (left < 0 || left + width > shape.width || bottom >= shape.height || bottom < height - 1) {
      return pixel;
    }
    const auto* weight = reinterpret_cast<const float*>(inputs.second);
    float sums[4] = {offset + 0.5F, offset + 0.5F, offset + 0.5F, offset + 0.5F};
    for (int y = bottom; y > bottom - height; --y) {
      float row_sums[4] = {};
      for (int x = left; x < left + width; ++x, ++weight) {
        const Pixel neighbour = read_pixel(inputs.from, shape.channels, y * shape.width + x);
        for (int c = 0; c < 4; ++c) {
          row_sums[c] += unfused_product(static_cast<float>(level_of(neighbour, c)), *weight);
        }
      }
      for (int c = 0; c < 4; ++c) {
        sums[c] += row_sums[c];
      }
    }
    return make_pixel<4>([&](int c) { return truncate_to_level(sums[c]); });
  }
};

/// Porter and Duff's "over", with seven bits of fraction.
FGPU_PORTABLE Pixel lay_over(Pixel under, Pixel over) {
  constexpr int kFractionBits = 7;
  constexpr int kWhole = 255 << kFractionBits;
  if (alpha_of(over) == 0) {
    return under;
  }
  const int alpha_times_255 = alpha_of(over) * 255 + alpha_of(under) * (255 - alpha_of(over));
  const int share = alpha_of(over) * 255 * kWhole / alpha_times_255;
  return make_pixel<4>([&](int c) {
    const int sum =
        level_of(over, c) * share + level_of(under, c) * (kWhole - share) + (128 << kFractionBits);
    return c == 3 ? divide_by_255(alpha_times_255) : (sum + (sum >> 8)) >> (8 + kFractionBits);
  });
}

struct Composite {
  ImageShape overlay;
  int left;
  int top;

  FGPU_PORTABLE Pixel operator()(const ImageInputs& inputs, Pixel pixel, int index) const {
    const int x = index % inputs.shape.width - left;
    const int y = index / inputs.shape.width - top;
    if (x < 0 || x >= overlay.width || y < 0 || y >= overlay.height) {
      return pixel;
    }
    const Pixel over = read_pixel(inputs.second, overlay.channels, y * overlay.width + x);
    if (inputs.shape.channels == 4) {
      return lay_over(pixel, over);
    }
    return paste(pixel, inputs.shape.channels == 1 ? static_cast<Pixel>(grey_of(over)) : over,
                 alpha_of(over));
  }
};

}  // namespace fgpu::ops
