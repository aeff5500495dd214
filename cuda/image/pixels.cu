// The kernels that read each pixel once.
#include "cuda/image/words.cuh"

using namespace fgpu;
using namespace fgpu::cuda;
using namespace fgpu::ops;

namespace {

/// Four pixels in a row are a whole number of words in every mode.
struct Quad {
  Pixel pixels[kEffectThreadPixels];

  /// Only the first `count` are read.
  __device__ void load(const std::uint8_t* image, int channels, int first, int count) {
    with_channels(channels, [&](auto constant) {
      constexpr int kChannels = decltype(constant)::value;
      const std::uint8_t* from = image + static_cast<std::size_t>(first) * kChannels;
      std::uint32_t words[kChannels + 1] = {};
#pragma unroll
      for (int i = 0; i < kChannels; ++i) {
        if (const int left_bytes = count * kChannels - 4 * i; left_bytes > 0) {
          words[i] = load_bytes(from + 4 * i, min(left_bytes, 4));
        }
      }
#pragma unroll
      for (int i = 0; i < kEffectThreadPixels; ++i) {
        const int byte = i * kChannels;
        pixels[i] = widen(__funnelshift_r(words[byte / 4], words[byte / 4 + 1], byte % 4 * 8), kChannels);
      }
    });
  }

  __device__ void store(std::uint8_t* image, int channels, int first, int count) const {
    with_channels(channels, [&](auto constant) {
      constexpr int kChannels = decltype(constant)::value;
      std::uint8_t* to = image + static_cast<std::size_t>(first) * kChannels;
#pragma unroll
      for (int i = 0; i < kChannels; ++i) {
        const std::uint32_t word = make_pixel<4>([&](int byte) {
          return level_of(pixels[(4 * i + byte) / kChannels], (4 * i + byte) % kChannels);
        });
        store_bytes(to + 4 * i, word, min(count * kChannels - 4 * i, 4));
      }
    });
  }
};

__device__ std::int64_t first_pixel() {
  return (std::int64_t{blockIdx.x} * kImageBlockThreads + thread_in_block()) * kEffectThreadPixels;
}

/// The tile goes through shared memory, so that a warp reads along a row even when the axes are swapped.
template <int kChannels>
__device__ void rearrange_tile(const ImageArguments& image, std::uint32_t* tile) {
  const Rearrange& window = image.rearrange;
  const int2 block = block_in_rows_of(divide_up(image.to_shape.width, kTileSide));
  const int left = block.x * kTileSide;
  const int top = block.y * kTileSide;
#pragma unroll
  for (int step = 0; step < kTileSide; step += kImageBlockWarps) {
    const int x = window.swap_axes ? step + warp() : lane();
    const int y = window.swap_axes ? lane() : step + warp();
    const int source = window.source(image.inputs.shape, left + x, top + y);
    tile[y * kTileStride + x] =
        source < 0 ? window.fill
                   : load_bytes(image.inputs.from + static_cast<std::size_t>(source) * kChannels, kChannels);
  }
  __syncthreads();
  store_tile<kChannels>(image, tile, left, top);
}

}  // namespace

extern "C" __global__ void __launch_bounds__(kImageBlockThreads, 4)
    effect(const __grid_constant__ ImageArguments image) {
  if (first_pixel() >= image.to_shape.pixels()) {
    return;
  }
  const int first = static_cast<int>(first_pixel());
  const int count = min(image.to_shape.pixels() - first, kEffectThreadPixels);
  Quad quad;
  quad.load(image.inputs.from, image.inputs.shape.channels, first, count);
  image.effect.visit([&](const auto& change) {
#pragma unroll
    for (int i = 0; i < kEffectThreadPixels; ++i) {
      quad.pixels[i] = change(image.inputs, quad.pixels[i], first + min(i, count - 1));
    }
  });
  quad.store(image.to, image.to_shape.channels, first, count);
}

extern "C" __global__ void __launch_bounds__(kImageBlockThreads)
    rearrange(const __grid_constant__ ImageArguments image) {
  __shared__ std::uint32_t tile[kTileSide * kTileStride];
  with_channels(image.to_shape.channels,
                [&](auto channels) { rearrange_tile<decltype(channels)::value>(image, tile); });
}

/// Adds to the output, which starts as zeros.
extern "C" __global__ void __launch_bounds__(kImageBlockThreads)
    histogram(const __grid_constant__ ImageArguments image) {
  static_assert(kImageBlockThreads == kLevels, "each thread looks after one level");
  __shared__ unsigned counts[4][kLevels];
  const ImageShape& shape = image.inputs.shape;
  for (int c = 0; c < shape.channels; ++c) {
    counts[c][thread_in_block()] = 0;
  }
  __syncthreads();
  const std::int64_t stride = std::int64_t{gridDim.x} * kImageBlockThreads * kEffectThreadPixels;
  for (std::int64_t first = first_pixel(); first < shape.pixels(); first += stride) {
    const int count = min(shape.pixels() - static_cast<int>(first), kEffectThreadPixels);
    Quad quad;
    quad.load(image.inputs.from, shape.channels, static_cast<int>(first), count);
#pragma unroll
    for (int i = 0; i < kEffectThreadPixels; ++i) {
#pragma unroll
      for (int c = 0; c < 4; ++c) {
        if (i < count && c < shape.channels) {
          atomicAdd(&counts[c][level_of(quad.pixels[i], c)], 1U);
        }
      }
    }
  }
  __syncthreads();
  for (int c = 0; c < shape.channels; ++c) {
    if (const unsigned long long count = counts[c][thread_in_block()]; count != 0) {
      atomicAdd(reinterpret_cast<unsigned long long*>(image.to) + c * kLevels + thread_in_block(), count);
    }
  }
}
