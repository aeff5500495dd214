#include <cstdlib>
#include <cstring>

#include "client-lib/image/api.hpp"
#include "client-lib/image/image_job.hpp"

using namespace fgpu;
using namespace fgpu::image;

struct fgpu_image_job {
  ImageJob job;
};

namespace {

ImageJob& job_of(fgpu_image_job* handle) { return not_null(handle, "job")->job; }

Output saved(const fgpu_image* image, const char* path, const fgpu_image_encoding* encoding) {
  constexpr fgpu_image_encoding kByExtension = FGPU_IMAGE_ENCODING(FGPU_IMAGE_NO_FORMAT);
  return saved_output(image_of(image), not_null(path, "path"),
                      encoding != nullptr ? *encoding : kByExtension);
}

ByteView run_alone(ImageJob& job, Output output) {
  job.add(std::move(output));
  job.submit(FGPU_FOREVER);
  job.wait(FGPU_FOREVER);
  return job.result(0);
}

}  // namespace

fgpu_status fgpu_image_job_create(fgpu_image_job** job) {
  return call([&] {
    not_null(job, "job");
    *job = new fgpu_image_job;
  });
}

fgpu_status fgpu_image_job_set_timeout(fgpu_image_job* job, uint32_t timeout_ms) {
  return call([&] { job_of(job).set_timeout(timeout_ms); });
}

fgpu_status fgpu_image_job_encode(fgpu_image_job* job, const fgpu_image* image,
                                  const fgpu_image_encoding* encoding) {
  return call([&] { job_of(job).add(encoded_output(image_of(image), *not_null(encoding, "encoding"))); });
}

fgpu_status fgpu_image_job_save(fgpu_image_job* job, const fgpu_image* image, const char* path,
                                const fgpu_image_encoding* encoding) {
  return call([&] { job_of(job).add(saved(image, path, encoding)); });
}

fgpu_status fgpu_image_job_copy(fgpu_image_job* job, const fgpu_image* image, const fgpu_array* to) {
  return call([&] { job_of(job).add(copied_output(image_of(image), *not_null(to, "to"))); });
}

fgpu_status fgpu_image_job_histogram(fgpu_image_job* job, const fgpu_image* image) {
  return call([&] { job_of(job).add(histogram_output(image_of(image))); });
}

fgpu_status fgpu_image_job_mean(fgpu_image_job* job, const fgpu_image* image) {
  return call([&] { job_of(job).add(mean_output(image_of(image))); });
}

fgpu_status fgpu_image_job_submit(fgpu_image_job* job) {
  return fgpu_image_job_try_submit(job, FGPU_FOREVER);
}

fgpu_status fgpu_image_job_try_submit(fgpu_image_job* job, int64_t wait_ms) {
  return call([&] { return job_of(job).submit(wait_ms); });
}

fgpu_status fgpu_image_job_wait(fgpu_image_job* job, int64_t wait_ms) {
  return call([&] { return job_of(job).wait(wait_ms); });
}

fgpu_status fgpu_image_job_descriptor(fgpu_image_job* job, int* descriptor) {
  return call([&] { *not_null(descriptor, "descriptor") = job_of(job).descriptor(); });
}

fgpu_status fgpu_image_job_result(const fgpu_image_job* job, size_t output, const void** data,
                                  size_t* size_bytes) {
  return call([&] {
    const ByteView result = not_null(job, "job")->job.result(output);
    *not_null(data, "data") = result.data();
    *not_null(size_bytes, "size_bytes") = result.size();
  });
}

void fgpu_image_job_release(fgpu_image_job* job) { delete job; }

fgpu_status fgpu_image_encode(const fgpu_image* image, const fgpu_image_encoding* encoding, void** data,
                              size_t* size_bytes) {
  return call([&] {
    *not_null(data, "data") = nullptr;
    *not_null(size_bytes, "size_bytes") = 0;
    ImageJob job;
    const ByteView file = run_alone(job, encoded_output(image_of(image), *not_null(encoding, "encoding")));
    *data = std::malloc(file.size());
    if (*data == nullptr) {
      throw std::bad_alloc();
    }
    std::memcpy(*data, file.data(), file.size());
    *size_bytes = file.size();
  });
}

fgpu_status fgpu_image_save(const fgpu_image* image, const char* path, const fgpu_image_encoding* encoding) {
  return call([&] {
    ImageJob job;
    run_alone(job, saved(image, path, encoding));
  });
}
