#pragma once

#include <stdexcept>
#include <string>
#include <type_traits>

#include "client-lib/dropin/driver_abi.hpp"
#include "forkgpu/errors.hpp"

namespace fgpu::dropin {

using forkgpu::check;

/// The stand-in's own refusal of a call. libforkgpu's come as forkgpu::Error.
class Refusal : public std::runtime_error {
 public:
  Refusal(Result result, const std::string& cause) : std::runtime_error(cause), result_(result) {}

  [[nodiscard]] Result result() const { return result_; }

 private:
  Result result_;
};

/// Turns the exception being handled into a result, and keeps its text for cuGetErrorString().
Result report_current_error() noexcept;

/// Runs a driver function's body, which may return false for CUDA_ERROR_NOT_READY.
template <typename Body>
Result call(Body body) noexcept {
  try {
    if constexpr (std::is_void_v<decltype(body())>) {
      body();
      return Result::success;
    } else {
      return body() ? Result::success : Result::not_ready;
    }
  } catch (const std::exception&) {
    return report_current_error();
  }
}

/// Throws `not_supported`, and says so on stderr the first time. `what` begins with the call's name.
[[noreturn]] void refuse_unsupported(const std::string& what);

/// Where a call is to put a result.
template <typename T>
T& result_at(T* pointer) {
  if (pointer == nullptr) {
    throw Refusal(Result::invalid_value, "a pointer argument is null");
  }
  return *pointer;
}

}  // namespace fgpu::dropin
