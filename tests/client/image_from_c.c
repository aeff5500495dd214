#include "forkgpu/image.h"

/* Returns "" or the error. */
const char* thumbnail_from_c(const void* file, size_t file_bytes, void** png, size_t* png_bytes) {
  const fgpu_image_encoding encoding = FGPU_IMAGE_ENCODING(FGPU_IMAGE_PNG);
  fgpu_image* photo = NULL;
  fgpu_image* small = NULL;
  const int failed = fgpu_image_open(file, file_bytes, FGPU_IMAGE_BORROW, &photo) ||
                     fgpu_image_thumbnail(photo, 2, 2, FGPU_IMAGE_BOX, &small) ||
                     fgpu_image_encode(small, &encoding, png, png_bytes);
  fgpu_image_release(photo);
  fgpu_image_release(small);
  return failed ? fgpu_last_error() : "";
}
