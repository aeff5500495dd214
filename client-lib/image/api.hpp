#pragma once

#include <type_traits>

#include "client-lib/image/node.hpp"
#include "forkgpu/image.h"
#include "protocol/error.hpp"

// What the C API's functions share.

struct fgpu_image {
  fgpu::image::Image image;
};

namespace fgpu::image {

/// Runs a function's body, which may return false for FGPU_PENDING, and turns what it throws into a status.
template <typename Body>
fgpu_status call(Body body) noexcept {
  try {
    if constexpr (std::is_void_v<decltype(body())>) {
      body();
      return FGPU_OK;
    } else {
      return body() ? FGPU_OK : FGPU_PENDING;
    }
  } catch (const std::exception&) {
    const Error error = current_error();
    fgpu_set_last_error(error.what());
    return static_cast<fgpu_status>(error.status());
  }
}

template <typename T>
T* not_null(T* pointer, std::string_view name) {
  if (pointer == nullptr) {
    fail(Status::invalid_argument, "the argument \"{}\" is null", name);
  }
  return pointer;
}

inline const Image& image_of(const fgpu_image* handle) { return not_null(handle, "image")->image; }

}  // namespace fgpu::image
