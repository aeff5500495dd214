#pragma once

#include <algorithm>

#include "broker/cpu/cpu_kernel.hpp"
#include "broker/ops/image/arguments.hpp"

/// For a function whose loops gain from wider vectors than every x86 has. All that it calls is inlined.
#if defined(__x86_64__) && !defined(__clang__)
#define FGPU_VECTORISED [[gnu::flatten, gnu::target_clones("avx2", "default")]]
#else
#define FGPU_VECTORISED [[gnu::flatten]]
#endif

// The CPU device's image kernels.
namespace fgpu::cpu {

using ops::ImageArguments;

/// Calls `piece(image, first, end)` for `count` items, in pieces that are worth waking a thread for.
inline void share_items(WorkerPool& workers, const ImageArguments& image, int count, std::uint64_t item_bytes,
                        void (*piece)(const ImageArguments&, int, int)) {
  constexpr std::uint64_t kLeastBytes = 128 << 10;
  workers.share(count, std::max<std::uint64_t>(kLeastBytes / item_bytes, 1),
                [&](std::uint64_t first, std::uint64_t end) {
                  piece(image, static_cast<int>(first), static_cast<int>(end));
                });
}

void resample_x(const ImageArguments& image, WorkerPool& workers);
void resample_y(const ImageArguments& image, WorkerPool& workers);
void blur(const ImageArguments& image, WorkerPool& workers);
void effect(const ImageArguments& image, WorkerPool& workers);
void rearrange(const ImageArguments& image, WorkerPool& workers);
void histogram(const ImageArguments& image, WorkerPool& workers);

}  // namespace fgpu::cpu
