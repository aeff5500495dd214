#include "client-lib/image/codecs/jpeg_errors.hpp"

#include <jerror.h>

namespace fgpu::codecs {
namespace {

/// Faults of real cameras and programs, which leave the picture whole.
bool is_harmless(int warning) {
  return warning == JWRN_EXTRANEOUS_DATA || warning == JWRN_JFIF_MAJOR || warning == JWRN_ADOBE_XFORM ||
         warning == JWRN_NOT_SEQUENTIAL;
}

}  // namespace

JpegErrors::JpegErrors(Status status, const char* preface)
    : jpeg_error_mgr{}, status_(status), preface_(preface) {
  jpeg_std_error(this);
  error_exit = stop;
  emit_message = [](j_common_ptr codec, int level) {
    if (level < 0 && !is_harmless(codec->err->msg_code)) {
      stop(codec);
    }
  };
}

void JpegErrors::stop(j_common_ptr codec) {
  auto* errors = static_cast<JpegErrors*>(codec->err);
  errors->format_message(codec, errors->message_);
  std::longjmp(errors->jump_, 1);
}

void JpegErrors::raise() const {
  if (msg_code == JERR_OUT_OF_MEMORY) {
    throw std::bad_alloc();
  }
  constexpr std::string_view kRedundant = "Corrupt JPEG data: ";
  const std::string_view message = message_;
  fail(status_, "{}: {}", preface_, message.substr(message.starts_with(kRedundant) ? kRedundant.size() : 0));
}

}  // namespace fgpu::codecs
