#include "client-lib/dropin/errors.hpp"

#include <algorithm>
#include <array>
#include <cstdio>

#include "client-lib/dropin/process.hpp"
#include "client-lib/dropin/queue.hpp"

namespace fgpu::dropin {
namespace {

struct Meaning {
  Result result;
  const char* name;
  const char* text;
};

// Programs match these texts, so each begins as the real driver's does.
constexpr auto kMeanings = std::to_array<Meaning>({
    {Result::success, "CUDA_SUCCESS", "no error"},
    {Result::invalid_value, "CUDA_ERROR_INVALID_VALUE", "invalid argument"},
    {Result::out_of_memory, "CUDA_ERROR_OUT_OF_MEMORY", "out of memory"},
    {Result::not_initialized, "CUDA_ERROR_NOT_INITIALIZED", "initialization error"},
    {Result::device_unavailable, "CUDA_ERROR_DEVICE_UNAVAILABLE",
     "CUDA-capable device(s) is/are busy or unavailable"},
    {Result::no_device, "CUDA_ERROR_NO_DEVICE", "no CUDA-capable device is detected"},
    {Result::invalid_device, "CUDA_ERROR_INVALID_DEVICE", "invalid device ordinal"},
    {Result::invalid_image, "CUDA_ERROR_INVALID_IMAGE", "device kernel image is invalid"},
    {Result::invalid_context, "CUDA_ERROR_INVALID_CONTEXT", "invalid device context"},
    {Result::unsupported_limit, "CUDA_ERROR_UNSUPPORTED_LIMIT",
     "limit is not supported on this architecture"},
    {Result::file_not_found, "CUDA_ERROR_FILE_NOT_FOUND", "file not found"},
    {Result::invalid_handle, "CUDA_ERROR_INVALID_HANDLE", "invalid resource handle"},
    {Result::not_found, "CUDA_ERROR_NOT_FOUND", "named symbol not found"},
    {Result::not_ready, "CUDA_ERROR_NOT_READY", "device not ready"},
    {Result::launch_timeout, "CUDA_ERROR_LAUNCH_TIMEOUT", "the launch timed out and was terminated"},
    {Result::context_is_destroyed, "CUDA_ERROR_CONTEXT_IS_DESTROYED", "context is destroyed"},
    {Result::host_memory_already_registered, "CUDA_ERROR_HOST_MEMORY_ALREADY_REGISTERED",
     "part or all of the requested memory range is already mapped"},
    {Result::host_memory_not_registered, "CUDA_ERROR_HOST_MEMORY_NOT_REGISTERED",
     "pointer does not correspond to a registered memory region"},
    {Result::launch_failed, "CUDA_ERROR_LAUNCH_FAILED", "unspecified launch failure"},
    {Result::not_permitted, "CUDA_ERROR_NOT_PERMITTED", "operation not permitted"},
    {Result::not_supported, "CUDA_ERROR_NOT_SUPPORTED", "operation not supported"},
    {Result::unknown, "CUDA_ERROR_UNKNOWN", "unknown error"},
});

/// This thread's last failure. An array, because callers keep the pointer, and call while the thread exits.
thread_local Result last_result = Result::success;
thread_local std::array<char, 2048> last_text;

const Meaning* meaning_of(Result result) {
  const auto* found = std::ranges::find(kMeanings, result, &Meaning::result);
  return found != kMeanings.end() ? found : nullptr;
}

Result result_of(fgpu_status status) {
  switch (status) {
    case FGPU_INVALID_ARGUMENT:
      return Result::invalid_value;
    case FGPU_COMPILE_ERROR:
      return Result::invalid_image;
    case FGPU_KERNEL_FAULT:
      return Result::launch_failed;
    case FGPU_TIMEOUT:
      return Result::launch_timeout;
    case FGPU_NOT_FOUND:
      return Result::not_found;
    case FGPU_PERMISSION_DENIED:
      return Result::not_permitted;
    case FGPU_OUT_OF_MEMORY:
      return Result::out_of_memory;
    case FGPU_LOST:
      return Result::context_is_destroyed;
    case FGPU_UNAVAILABLE:
      return Result::device_unavailable;
    default:
      return Result::unknown;
  }
}

Result report(Result result, const char* cause) {
  last_result = result;
  static_cast<void>(
      std::snprintf(last_text.data(), last_text.size(), "%s (forkgpu: %s)", meaning_of(result)->text, cause));
  return result;
}

}  // namespace

Result report_current_error() noexcept {
  try {
    throw;
  } catch (const Refusal& refusal) {
    return report(refusal.result(), refusal.what());
  } catch (const forkgpu::Error& error) {
    const forkgpu::Error cause = recover_from(error);
    return report(result_of(cause.status()), cause.what());
  } catch (const std::bad_alloc&) {
    return report(Result::out_of_memory, "the host has no memory left");
  } catch (const std::exception& error) {
    return report(Result::unknown, error.what());
  }
}

void refuse_unsupported(const std::string& what) {
  const bool wants_real_driver = what.starts_with("cuGetProcAddress") || what.starts_with("cuGetExportTable");
  const std::string cause =
      what + " is not supported under `forkgpu run`" +
      (wants_real_driver
           ? ": a library here, such as the CUDA runtime, PyTorch or CuPy, needs the real driver"
           : "");
  if (const Lock lock(process().mutex); process().refused.insert(wants_real_driver ? "" : what).second) {
    static_cast<void>(std::fprintf(stderr, "forkgpu: %s\n", cause.c_str()));
  }
  throw Refusal(Result::not_supported, cause);
}

}  // namespace fgpu::dropin

using namespace fgpu::dropin;

/// The body of every driver function that is not defined here.
extern "C" Result refuse_call(const char* name) {
  return call([&] { refuse_unsupported(name); });
}

FGPU_DRIVER cuGetErrorName(Result result, const char** name) {
  const Meaning* meaning = meaning_of(result);
  if (name != nullptr) {
    *name = meaning != nullptr ? meaning->name : nullptr;
  }
  return meaning != nullptr && name != nullptr ? Result::success : Result::invalid_value;
}

/// With the cause, if the result is that of this thread's last failure.
FGPU_DRIVER cuGetErrorString(Result result, const char** text) {
  const Meaning* meaning = meaning_of(result);
  if (text != nullptr) {
    const bool has_cause = result == last_result && result != Result::success;
    *text = has_cause ? last_text.data() : meaning != nullptr ? meaning->text : "unknown error";
  }
  return meaning != nullptr && text != nullptr ? Result::success : Result::invalid_value;
}
