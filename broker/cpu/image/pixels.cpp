// The kernels that read each pixel once.
#include <array>
#include <atomic>
#include <cstring>

#include "broker/cpu/image/loops.hpp"

namespace fgpu::cpu {
namespace {

using ops::Pixel;

/// Pixels are widened, changed and narrowed a run at a time, so that each of the three loops is simple.
constexpr int kRunPixels = 512;
/// Rearranged a square at a time, so that swapped axes stay in the cache.
constexpr int kSquareSide = 64;

FGPU_VECTORISED void apply_effect(const ImageArguments& image, int first, int end) {
  const ops::ImageInputs inputs = image.inputs;
  std::array<Pixel, kRunPixels> run;
  for (int count = 0; first < end; first += count) {
    count = std::min(end - first, kRunPixels);
    ops::with_channels(inputs.shape.channels, [&](auto channels) {
      const std::uint8_t* from = inputs.from + std::size_t{channels} * first;
      for (int i = 0; i < count; ++i) {
        run[i] = ops::read_pixel(from, channels, i);
      }
    });
    image.effect.visit([&](const auto change) {
      for (int i = 0; i < count; ++i) {
        run[i] = change(inputs, run[i], first + i);
      }
    });
    ops::with_channels(image.to_shape.channels, [&](auto channels) {
      std::uint8_t* to = image.to + std::size_t{channels} * first;
      for (int i = 0; i < count; ++i) {
        for (int c = 0; c < channels; ++c) {
          to[i * channels + c] = static_cast<std::uint8_t>(ops::level_of(run[i], c));
        }
      }
    });
  }
}

void rearrange_bands(const ImageArguments& image, int first, int end) {
  const ops::Rearrange window = image.rearrange;
  const ops::ImageInputs inputs = image.inputs;
  const ops::ImageShape shape = image.to_shape;
  ops::with_channels(shape.channels, [&](auto channels) {
    for (int top = first * kSquareSide; top < end * kSquareSide; top += kSquareSide) {
      for (int left = 0; left < shape.width; left += kSquareSide) {
        for (int y = top; y < std::min(top + kSquareSide, shape.height); ++y) {
          std::uint8_t* row = image.to + shape.row_offset(y);
          for (int x = left; x < std::min(left + kSquareSide, shape.width); ++x) {
            const int source = window.source(inputs.shape, x, y);
            std::memcpy(row + x * channels,
                        source < 0 ? static_cast<const void*>(&image.rearrange.fill)
                                   : inputs.from + std::size_t{channels} * source,
                        channels);
          }
        }
      }
    }
  });
}

/// Adds to the output, which starts as zeros.
void count_levels(const ImageArguments& image, int first, int end) {
  std::array<std::uint32_t, 4 * kLevels> counts{};
  ops::with_channels(image.inputs.shape.channels, [&](auto channels) {
    const std::uint8_t* from = image.inputs.from + std::size_t{channels} * first;
    for (int i = first; i < end; ++i) {
      for (int c = 0; c < channels; ++c) {
        ++counts[c * kLevels + *from++];
      }
    }
  });
  for (std::uint32_t at = 0; at < image.inputs.shape.channels * kLevels; ++at) {
    std::atomic_ref(reinterpret_cast<std::uint64_t*>(image.to)[at]) += counts[at];
  }
}

}  // namespace

void effect(const ImageArguments& image, WorkerPool& workers) {
  share_items(workers, image, image.to_shape.pixels(), sizeof(Pixel), apply_effect);
}

void rearrange(const ImageArguments& image, WorkerPool& workers) {
  share_items(workers, image, ops::divide_up(image.to_shape.height, kSquareSide),
              image.to_shape.row_offset(kSquareSide), rearrange_bands);
}

void histogram(const ImageArguments& image, WorkerPool& workers) {
  share_items(workers, image, image.inputs.shape.pixels(), 1, count_levels);
}

}  // namespace fgpu::cpu
