#pragma once

#include "broker/ops/image/arguments.hpp"

// What the image kernels share. A block is kWarpThreads by kImageBlockWarps threads.
namespace fgpu::cuda {

using ops::ImageArguments;

__device__ inline int lane() { return static_cast<int>(threadIdx.x); }
__device__ inline int warp() { return static_cast<int>(threadIdx.y); }
__device__ inline int thread_in_block() { return warp() * ops::kWarpThreads + lane(); }

/// This block's place in a grid that is folded into rows of `across` blocks.
__device__ inline int2 block_in_rows_of(int across) {
  const int block = static_cast<int>(blockIdx.x);
  return make_int2(block % across, block / across);
}

/// From one to four bytes at any address, in the low end of a word whose other bytes are unspecified. It
/// loads whole aligned words, but none that holds no wanted byte.
__device__ inline std::uint32_t load_bytes(const std::uint8_t* from, int count) {
  const int skipped = static_cast<int>(reinterpret_cast<std::uintptr_t>(from) % 4);
  const auto* words = reinterpret_cast<const std::uint32_t*>(from - skipped);
  const std::uint32_t low = __ldg(words);
  const std::uint32_t high = skipped + count > 4 ? __ldg(words + 1) : 0;
  return __funnelshift_r(low, high, 8 * skipped);
}

__device__ inline void store_bytes(std::uint8_t* to, std::uint32_t word, int count) {
  if (count == 4 && reinterpret_cast<std::uintptr_t>(to) % 4 == 0) {
    *reinterpret_cast<std::uint32_t*>(to) = word;
    return;
  }
#pragma unroll
  for (int at = 0; at < 4; ++at) {
    if (at < count) {
      to[at] = static_cast<std::uint8_t>(word >> 8 * at);
    }
  }
}

/// Writes as much of a tile of pixels, by rows of kTileStride, as lies within the output.
template <int kChannels>
__device__ void store_tile(const ImageArguments& image, const std::uint32_t* tile, int left, int top) {
  const int x = left + lane();
  for (int row = warp(); row < ops::kTileSide; row += ops::kImageBlockWarps) {
    if (x < image.to_shape.width && top + row < image.to_shape.height) {
      store_bytes(image.to + image.to_shape.row_offset(top + row) + x * kChannels,
                  tile[row * ops::kTileStride + lane()], kChannels);
    }
  }
}

}  // namespace fgpu::cuda
