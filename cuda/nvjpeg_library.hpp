#pragma once

#include <cuda.h>

#include <array>

#include "cuda/nvidia_libraries.hpp"
#include "protocol/error.hpp"

// As much of nvJPEG's binary interface as is used. Some toolkits come without its header.
namespace fgpu::cuda::nvjpeg {

using Handle = struct HandleTag*;
using State = struct StateTag*;
using Decoder = struct DecoderTag*;
using Parsed = struct JpegStreamTag*;
using Parameters = struct DecodeParamsTag*;
using Buffer = struct BufferTag*;

/// nvjpegStatus_t.
enum class Result : int { success = 0 };

/// nvjpegBackend_t.
enum class Backend : int { gpu_hybrid = 2, hardware = 3 };

/// nvjpegOutputFormat_t.
enum class Output : int { luma = 2, interleaved_rgb = 5 };

/// A flag: chroma is interpolated, as by libjpeg-turbo, and not repeated.
inline constexpr unsigned kInterpolateChroma = 1 << 5;

/// nvjpegImage_t.
struct Image {
  std::array<CUdeviceptr, 4> channels;
  std::array<std::size_t, 4> pitches_bytes;
};

/// Its file, without loading it. Empty if there is none.
inline std::string find_file() {
  for (const Prefixes& prefixes : places_to_look()) {
    for (const int major : major_versions()) {
      if (std::string file = find_library(prefixes, fmt::format("libnvjpeg.so.{}", major)); !file.empty()) {
        return file;
      }
    }
  }
  return {};
}

// NOLINTNEXTLINE(bugprone-macro-parentheses): it declares a member.
#define FGPU_NVJPEG_FUNCTION(name, ...) \
  Result (*name)(__VA_ARGS__) = file.function<Result(__VA_ARGS__)>(#name)

struct Library {
  explicit Library(const std::string& path) : file(path) {}

  SharedLibrary file;
  FGPU_NVJPEG_FUNCTION(nvjpegCreateEx, Backend, void* device_allocator, void* pinned_allocator,
                       unsigned flags, Handle*);
  FGPU_NVJPEG_FUNCTION(nvjpegGetHardwareDecoderInfo, Handle, unsigned* engines, unsigned* cores_per_engine);
  FGPU_NVJPEG_FUNCTION(nvjpegJpegStateCreate, Handle, State*);
  FGPU_NVJPEG_FUNCTION(nvjpegDecoderCreate, Handle, Backend, Decoder*);
  FGPU_NVJPEG_FUNCTION(nvjpegDecoderStateCreate, Handle, Decoder, State*);
  FGPU_NVJPEG_FUNCTION(nvjpegBufferPinnedCreate, Handle, void* allocator, Buffer*);
  FGPU_NVJPEG_FUNCTION(nvjpegBufferDeviceCreate, Handle, void* allocator, Buffer*);
  FGPU_NVJPEG_FUNCTION(nvjpegStateAttachPinnedBuffer, State, Buffer);
  FGPU_NVJPEG_FUNCTION(nvjpegStateAttachDeviceBuffer, State, Buffer);
  FGPU_NVJPEG_FUNCTION(nvjpegJpegStreamCreate, Handle, Parsed*);
  FGPU_NVJPEG_FUNCTION(nvjpegJpegStreamParse, Handle, const std::uint8_t* file, std::size_t size_bytes,
                       int save_metadata, int save_file, Parsed);
  FGPU_NVJPEG_FUNCTION(nvjpegDecodeParamsCreate, Handle, Parameters*);
  FGPU_NVJPEG_FUNCTION(nvjpegDecodeParamsSetOutputFormat, Parameters, Output);
  FGPU_NVJPEG_FUNCTION(nvjpegDecodeJpeg, Handle, Decoder, State, Parsed, Image*, Parameters, CUstream);
  FGPU_NVJPEG_FUNCTION(nvjpegDecodeBatchedInitialize, Handle, State, int batch_size, int cpu_threads, Output);
  FGPU_NVJPEG_FUNCTION(nvjpegDecodeBatched, Handle, State, const std::uint8_t* const* files,
                       const std::size_t* sizes_bytes, Image*, CUstream);
};

}  // namespace fgpu::cuda::nvjpeg
