#pragma once

#include <csetjmp>
#include <cstdio>
// This needs <cstdio> first.
#include <jpeglib.h>

#include "protocol/error.hpp"

namespace fgpu::codecs {

/// Turns libjpeg's errors, and its warnings of damage, into exceptions. Prints nothing.
class JpegErrors : public jpeg_error_mgr {
 public:
  /// An error, unless it is for lack of memory, has this status, and its message starts with `preface`.
  JpegErrors(Status status, const char* preface);

  /// `calls` is left by longjmp(), so nothing in it may have a destructor.
  template <typename Calls>
  void run(Calls calls) {
    if (setjmp(jump_) != 0) {
      raise();
    }
    calls();
  }

 private:
  [[noreturn]] static void stop(j_common_ptr codec);
  [[noreturn]] void raise() const;

  Status status_;
  const char* preface_;
  std::jmp_buf jump_{};
  char message_[JMSG_LENGTH_MAX]{};
};

}  // namespace fgpu::codecs
