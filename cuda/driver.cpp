#include "cuda/driver.hpp"

#include <dlfcn.h>

#include <cstdlib>
#include <filesystem>

#include "broker/engine/device.hpp"

namespace fgpu::cuda {
namespace {

/// Whether this process has been given a GPU, working or not.
bool has_gpu_node() {
  std::error_code ignored;
  for (const auto& entry : std::filesystem::directory_iterator("/dev", ignored)) {
    const std::string name = entry.path().filename();
    if (name.starts_with("nvidia") && name.size() > 6 && name[6] >= '0' && name[6] <= '9') {
      return true;
    }
  }
  return false;
}

[[noreturn]] void fail_to_start(const std::string& reason) {
  if (has_gpu_node()) {
    fail(Status::unavailable, "this machine has an NVIDIA GPU, but {}", reason);
  }
  throw DeviceAbsent("no NVIDIA GPU was found: " + reason);
}

std::string describe(const Driver& api, CUresult result) {
  const char* name = nullptr;
  const char* text = nullptr;
  if (api.cuGetErrorName(result, &name) != CUDA_SUCCESS ||
      api.cuGetErrorString(result, &text) != CUDA_SUCCESS) {
    return fmt::format("CUDA error {}", static_cast<int>(result));
  }
  return fmt::format("{} ({})", text, name);
}

template <typename Function>
void find(void* library, const char* symbol, Function& function) {
  function = reinterpret_cast<Function>(::dlsym(library, symbol));
  if (function == nullptr) {
    fail_to_start(fmt::format("its driver is too old: it lacks {}", symbol));
  }
}

// NOLINTBEGIN(concurrency-mt-unsafe): the device is opened before any thread is started.
Driver load_driver() {
  void* library = ::dlopen("libcuda.so.1", RTLD_NOW);
  if (library == nullptr) {
    fail_to_start(fmt::format("the driver cannot be loaded ({})", ::dlerror()));
  }
  if (::dlsym(library, "fgpu_is_stand_in") != nullptr) {
    fail(Status::unavailable,
         "the broker's libcuda.so.1 is forkgpu's stand-in, which is only for workers; start the broker "
         "without it");
  }
  Driver api{};
  // Expanded twice, because cuda.h renames functions to their current versions.
#define FGPU_QUOTE(name) #name
#define FGPU_FIND(name) find(library, FGPU_QUOTE(name), api.name);
  FGPU_DRIVER_FUNCTIONS(FGPU_FIND)
#undef FGPU_FIND
#undef FGPU_QUOTE
  const CUresult result = api.cuInit(0);
  if (result == CUDA_ERROR_NO_DEVICE && ::getenv("CUDA_VISIBLE_DEVICES") != nullptr) {
    throw DeviceAbsent("CUDA_VISIBLE_DEVICES leaves no GPU visible");
  }
  if (result != CUDA_SUCCESS) {
    fail_to_start("the driver does not start: " + describe(api, result));
  }
  return api;
}
// NOLINTEND(concurrency-mt-unsafe)

}  // namespace

const Driver& driver() {
  static const Driver api = load_driver();
  return api;
}

void check(CUresult result, std::string_view action) {
  Status status = Status::invalid_argument;
  switch (result) {
    case CUDA_SUCCESS:
      return;
    case CUDA_ERROR_OUT_OF_MEMORY:
      status = Status::out_of_memory;
      break;
    case CUDA_ERROR_INVALID_IMAGE:
    case CUDA_ERROR_INVALID_PTX:
    case CUDA_ERROR_INVALID_SOURCE:
    case CUDA_ERROR_JIT_COMPILATION_DISABLED:
    case CUDA_ERROR_JIT_COMPILER_NOT_FOUND:
    case CUDA_ERROR_NO_BINARY_FOR_GPU:
    case CUDA_ERROR_SHARED_OBJECT_SYMBOL_NOT_FOUND:
    case CUDA_ERROR_UNSUPPORTED_PTX_VERSION:
      status = Status::compile_error;
      break;
    case CUDA_ERROR_NOT_FOUND:
      status = Status::not_found;
      break;
    case CUDA_ERROR_NOT_PERMITTED:
    case CUDA_ERROR_OPERATING_SYSTEM:
      status = Status::unavailable;
      break;
    case CUDA_ERROR_INVALID_CLUSTER_SIZE:
    case CUDA_ERROR_INVALID_VALUE:
    case CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES:
    case CUDA_ERROR_NOT_SUPPORTED:
      break;
    default:
      // A kernel's fault surfaces in whichever call comes next, so that call is not named.
      throw DeviceFault(describe(driver(), result));
  }
  fail(status, "cannot {}: {}", action, describe(driver(), result));
}

}  // namespace fgpu::cuda
