#pragma once

#include <memory>
#include <mutex>
#include <string>

#include "broker/engine/jpeg_decoder.hpp"
#include "cuda/context.hpp"

namespace fgpu::cuda {

struct JpegSession;

/// nvJPEG, which is loaded for the first decoder, because making its handle takes half a second.
class CudaJpeg {
 public:
  /// `setting` is jpeg_decoder's value.
  CudaJpeg(const Context& context, const std::string& setting);
  ~CudaJpeg();

  /// Whether it is installed, and is to decode.
  [[nodiscard]] bool is_wanted() const { return !file_.empty(); }

  /// Any thread may call it. The decoder is for that thread.
  std::unique_ptr<JpegDecoder> make_decoder();

 private:
  const Context& context_;
  bool may_use_hardware_;
  std::string file_;
  std::mutex mutex_;
  std::unique_ptr<JpegSession> session_;
};

}  // namespace fgpu::cuda
