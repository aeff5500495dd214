#pragma once

#include <stdexcept>
#include <string>

#include "forkgpu/forkgpu.h"

namespace forkgpu {

class Error : public std::runtime_error {
 public:
  Error(fgpu_status status, const std::string& message) : std::runtime_error(message), status_(status) {}

  [[nodiscard]] fgpu_status status() const noexcept { return status_; }

 private:
  fgpu_status status_;
};

/// The same call may succeed if it is made again.
class Retryable : public Error {
 public:
  using Error::Error;
};

template <fgpu_status kStatus, typename Base = Error>
class ErrorOf : public Base {
 public:
  explicit ErrorOf(const std::string& message) : Base(kStatus, message) {}
};

using InvalidArgument = ErrorOf<FGPU_INVALID_ARGUMENT>;
using CompileError = ErrorOf<FGPU_COMPILE_ERROR>;
using KernelFault = ErrorOf<FGPU_KERNEL_FAULT>;
using Timeout = ErrorOf<FGPU_TIMEOUT>;
using NotFound = ErrorOf<FGPU_NOT_FOUND>;
using PermissionDenied = ErrorOf<FGPU_PERMISSION_DENIED>;
using OutOfMemory = ErrorOf<FGPU_OUT_OF_MEMORY>;
using BadImage = ErrorOf<FGPU_BAD_IMAGE>;
using Lost = ErrorOf<FGPU_LOST, Retryable>;
using Unavailable = ErrorOf<FGPU_UNAVAILABLE, Retryable>;

/// Throws the exception for a C call's status. Returns false for FGPU_PENDING.
inline bool check(fgpu_status status) {
  switch (status) {
    case FGPU_OK:
      return true;
    case FGPU_PENDING:
      return false;
    case FGPU_INVALID_ARGUMENT:
      throw InvalidArgument(fgpu_last_error());
    case FGPU_COMPILE_ERROR:
      throw CompileError(fgpu_last_error());
    case FGPU_KERNEL_FAULT:
      throw KernelFault(fgpu_last_error());
    case FGPU_TIMEOUT:
      throw Timeout(fgpu_last_error());
    case FGPU_NOT_FOUND:
      throw NotFound(fgpu_last_error());
    case FGPU_PERMISSION_DENIED:
      throw PermissionDenied(fgpu_last_error());
    case FGPU_OUT_OF_MEMORY:
      throw OutOfMemory(fgpu_last_error());
    case FGPU_BAD_IMAGE:
      throw BadImage(fgpu_last_error());
    case FGPU_LOST:
      throw Lost(fgpu_last_error());
    case FGPU_UNAVAILABLE:
      throw Unavailable(fgpu_last_error());
    default:
      throw Error(status, fgpu_last_error());
  }
}

}  // namespace forkgpu
