/* Image pipelines: a file in, steps on the device, a file out, in one trip. Link libforkgpu-image.
 *
 * An image is a recipe. It never changes, making one connects to nothing, and it may be used from any thread
 * and after any fork. Each step makes a new image, which keeps what it needs of the old one, so images may be
 * released in any order. Errors are as in forkgpu.h. Steps give the bytes that Pillow's do. */
#ifndef FORKGPU_IMAGE_H
#define FORKGPU_IMAGE_H

#include "forkgpu/forkgpu.h"

#ifdef __cplusplus
extern "C" {
#endif

/* ---- Images ---- */

typedef struct fgpu_image fgpu_image;

/* The value counts the channels. A channel is a byte, alpha is not premultiplied, and rows are dense. */
typedef enum fgpu_image_mode { FGPU_IMAGE_L = 1, FGPU_IMAGE_RGB = 3, FGPU_IMAGE_RGBA = 4 } fgpu_image_mode;

typedef enum fgpu_image_format {
  FGPU_IMAGE_NO_FORMAT = 0,
  FGPU_IMAGE_JPEG = 1,
  FGPU_IMAGE_PNG = 2,
  FGPU_IMAGE_WEBP = 3
} fgpu_image_format;

typedef struct fgpu_image_shape {
  int32_t width;
  int32_t height;
  fgpu_image_mode mode;
} fgpu_image_shape;

/* Flags for opening. */
#define FGPU_IMAGE_IGNORE_ORIENTATION 1U /* Do not turn it upright as its EXIF data says. */
#define FGPU_IMAGE_IGNORE_PROFILE 2U     /* Do not convert from its ICC profile to sRGB. */
/* Do not copy the bytes: they outlive every image and job made from this one. */
#define FGPU_IMAGE_BORROW 4U

/* A JPEG, PNG or WebP file, told apart by content. Only its header is read now, so FGPU_BAD_IMAGE may also
 * come from the job. A picture of more than the setting max_image_pixels is refused. */
FGPU_API fgpu_status fgpu_image_open(const void* file, size_t size_bytes, uint32_t flags, fgpu_image** image);
FGPU_API fgpu_status fgpu_image_open_file(const char* path, uint32_t flags, fgpu_image** image);

/* Host pixels are copied now. A device array, which may be a published one, is held, and read by each job. */
FGPU_API fgpu_status fgpu_image_from_array(const fgpu_array* pixels, const fgpu_image_shape* shape,
                                           fgpu_image** image);

FGPU_API fgpu_status fgpu_image_get_shape(const fgpu_image* image, fgpu_image_shape* shape);

/* The format of the file that it, or the first image of its chain of steps, was opened from. */
FGPU_API fgpu_image_format fgpu_image_source_format(const fgpu_image* image);

FGPU_API void fgpu_image_release(fgpu_image* image);

/* ---- Steps ---- */

/* Both are numbered as Pillow's. */
typedef enum fgpu_image_filter {
  FGPU_IMAGE_NEAREST = 0,
  FGPU_IMAGE_LANCZOS = 1,
  FGPU_IMAGE_BILINEAR = 2,
  FGPU_IMAGE_BICUBIC = 3,
  FGPU_IMAGE_BOX = 4,
  FGPU_IMAGE_HAMMING = 5
} fgpu_image_filter;

typedef enum fgpu_image_turn {
  FGPU_IMAGE_FLIP_LEFT_RIGHT = 0,
  FGPU_IMAGE_FLIP_TOP_BOTTOM = 1,
  FGPU_IMAGE_ROTATE_90 = 2, /* Anticlockwise. */
  FGPU_IMAGE_ROTATE_180 = 3,
  FGPU_IMAGE_ROTATE_270 = 4,
  FGPU_IMAGE_TRANSPOSE = 5,
  FGPU_IMAGE_TRANSVERSE = 6
} fgpu_image_turn;

/* `box` is the left, top, right and bottom of the part to resize, or null for all of it. */
FGPU_API fgpu_status fgpu_image_resize(const fgpu_image* image, int32_t width, int32_t height,
                                       fgpu_image_filter filter, const double* box, fgpu_image** result);

/* Shrinks it to fit within the size, keeping its proportions. */
FGPU_API fgpu_status fgpu_image_thumbnail(const fgpu_image* image, int32_t width, int32_t height,
                                          fgpu_image_filter filter, fgpu_image** result);

/* Resizes and crops it to fill the size, having dropped the fraction `bleed` from each edge. `centering` is x
 * and y from 0 to 1, or null for the middle. */
FGPU_API fgpu_status fgpu_image_fit(const fgpu_image* image, int32_t width, int32_t height,
                                    fgpu_image_filter filter, double bleed, const double* centering,
                                    fgpu_image** result);

/* Resizes it to fit within the size, and fills the rest. `colour` has a byte a channel, or is null for 0. */
FGPU_API fgpu_status fgpu_image_pad(const fgpu_image* image, int32_t width, int32_t height,
                                    fgpu_image_filter filter, const uint8_t* colour, const double* centering,
                                    fgpu_image** result);

/* What lies outside the image is 0. */
FGPU_API fgpu_status fgpu_image_crop(const fgpu_image* image, int32_t left, int32_t top, int32_t right,
                                     int32_t bottom, fgpu_image** result);

FGPU_API fgpu_status fgpu_image_transpose(const fgpu_image* image, fgpu_image_turn turn, fgpu_image** result);

/* Alpha is dropped, not flattened. */
FGPU_API fgpu_status fgpu_image_convert(const fgpu_image* image, fgpu_image_mode mode, fgpu_image** result);

/* A radius is the standard deviation, in pixels. */
FGPU_API fgpu_status fgpu_image_gaussian_blur(const fgpu_image* image, double radius_x, double radius_y,
                                              fgpu_image** result);
FGPU_API fgpu_status fgpu_image_unsharp_mask(const fgpu_image* image, double radius, int32_t percent,
                                             int32_t threshold, fgpu_image** result);

/* The weighted sum of each pixel's neighbours, divided by `scale`, plus `offset`. The sides are odd, up to 9.
 * As in Pillow, the first row of weights is for the lowest row of pixels, and the border is left as it is. */
FGPU_API fgpu_status fgpu_image_convolve(const fgpu_image* image, int32_t width, int32_t height,
                                         const double* weights, double scale, double offset,
                                         fgpu_image** result);

/* `table` has 256 levels for each channel in turn. */
FGPU_API fgpu_status fgpu_image_point(const fgpu_image* image, const uint8_t* table, size_t size_bytes,
                                      fgpu_image** result);

/* A factor of 1 changes nothing, and 0 gives black, plain grey, and black and white. Alpha is kept. */
FGPU_API fgpu_status fgpu_image_brightness(const fgpu_image* image, double factor, fgpu_image** result);
FGPU_API fgpu_status fgpu_image_contrast(const fgpu_image* image, double factor, fgpu_image** result);
FGPU_API fgpu_status fgpu_image_saturation(const fgpu_image* image, double factor, fgpu_image** result);

/* Lays `overlay` over it, by the overlay's alpha. The result has the shape of `image`. */
FGPU_API fgpu_status fgpu_image_composite(const fgpu_image* image, const fgpu_image* overlay, int32_t left,
                                          int32_t top, fgpu_image** result);

/* Adds to CIE L*, a* and b* (sRGB, D65). Grey becomes RGB, and alpha is kept. */
FGPU_API fgpu_status fgpu_image_shift_lab(const fgpu_image* image, double l, double a, double b,
                                          fgpu_image** result);

/* A kernel of the form (const unsigned char* in, unsigned char* out, int width, int height, ...), which must
 * write all of `out`. The size is that of `in`. Only `function` is required. */
typedef struct fgpu_image_kernel {
  fgpu_function* function;
  const fgpu_argument* arguments; /* Those after `height`. Host arrays are FGPU_IN, and are copied now. */
  size_t argument_count;
  fgpu_image_shape result;  /* Each field that is 0 is as the input's. */
  fgpu_dtype kernel_dtype;  /* The kernel sees `in` and `out` as this type, with levels from 0 to 255. */
  fgpu_launch_shape launch; /* A block of 0 is 32 by 8. A grid of 0 has a thread for each pixel of `out`. */
} fgpu_image_kernel;

FGPU_API fgpu_status fgpu_image_apply(const fgpu_image* image, const fgpu_image_kernel* kernel,
                                      fgpu_image** result);

/* ---- Results ---- */

/* Flags for encoding. */
#define FGPU_IMAGE_PROGRESSIVE 1U /* JPEG. */
#define FGPU_IMAGE_OPTIMIZE 2U    /* JPEG: Huffman tables made for this picture. */
#define FGPU_IMAGE_LOSSLESS 4U    /* WebP. */
/* The source's EXIF and XMP data, and a profile that was not applied. */
#define FGPU_IMAGE_KEEP_METADATA 8U

#define FGPU_IMAGE_DEFAULT (-1)

/* A format ignores the options of the others. For JPEG, alpha is flattened on white. */
typedef struct fgpu_image_encoding {
  fgpu_image_format format; /* For a path, FGPU_IMAGE_NO_FORMAT means that of its extension. */
  int32_t quality;          /* 0 to 100. JPEG's default is 75, and WebP's 80. */
  int32_t subsampling;      /* JPEG: 444, 422 or 420, the default. */
  int32_t compress_level;   /* PNG: 0 to 9. The default is 6. */
  uint32_t flags;
} fgpu_image_encoding;

/* fgpu_image_encoding encoding = FGPU_IMAGE_ENCODING(FGPU_IMAGE_JPEG); */
#define FGPU_IMAGE_ENCODING(format) {(format), FGPU_IMAGE_DEFAULT, FGPU_IMAGE_DEFAULT, FGPU_IMAGE_DEFAULT, 0}

/* Any number of outputs, made in one trip, in which a step that several need is done once. Add outputs,
 * submit once, wait, read the results, release. It holds its images, and its rules are those of fgpu_job. */
typedef struct fgpu_image_job fgpu_image_job;

FGPU_API fgpu_status fgpu_image_job_create(fgpu_image_job** job);
FGPU_API fgpu_status fgpu_image_job_set_timeout(fgpu_image_job* job, uint32_t timeout_ms);

/* The result is the file's bytes. */
FGPU_API fgpu_status fgpu_image_job_encode(fgpu_image_job* job, const fgpu_image* image,
                                           const fgpu_image_encoding* encoding);

/* Replaces the file atomically. `encoding` may be null. The result is empty. */
FGPU_API fgpu_status fgpu_image_job_save(fgpu_image_job* job, const fgpu_image* image, const char* path,
                                         const fgpu_image_encoding* encoding);

/* Copies the pixels to a host or device array, as fgpu_job_copy() does. The result is empty. */
FGPU_API fgpu_status fgpu_image_job_copy(fgpu_image_job* job, const fgpu_image* image, const fgpu_array* to);

/* The result is 256 uint64_t counts for each channel in turn. */
FGPU_API fgpu_status fgpu_image_job_histogram(fgpu_image_job* job, const fgpu_image* image);

/* The result is a double for each channel. */
FGPU_API fgpu_status fgpu_image_job_mean(fgpu_image_job* job, const fgpu_image* image);

/* Files that the device does not decode are decoded here, on the calling thread. */
FGPU_API fgpu_status fgpu_image_job_submit(fgpu_image_job* job);
FGPU_API fgpu_status fgpu_image_job_try_submit(fgpu_image_job* job, int64_t wait_ms);

/* The wait that sees the device finish also encodes and saves, whatever `wait_ms` is. */
FGPU_API fgpu_status fgpu_image_job_wait(fgpu_image_job* job, int64_t wait_ms);

/* As fgpu_job_descriptor(), but ask again after each FGPU_PENDING. */
FGPU_API fgpu_status fgpu_image_job_descriptor(fgpu_image_job* job, int* descriptor);

/* Once a wait has succeeded. Outputs count from 0, in the order added. The job owns the bytes. */
FGPU_API fgpu_status fgpu_image_job_result(const fgpu_image_job* job, size_t output, const void** data,
                                           size_t* size_bytes);

FGPU_API void fgpu_image_job_release(fgpu_image_job* job);

/* A whole job with one output. Give `data` to free(). */
FGPU_API fgpu_status fgpu_image_encode(const fgpu_image* image, const fgpu_image_encoding* encoding,
                                       void** data, size_t* size_bytes);
FGPU_API fgpu_status fgpu_image_save(const fgpu_image* image, const char* path,
                                     const fgpu_image_encoding* encoding);

#ifdef __cplusplus
}
#endif

#endif /* FORKGPU_IMAGE_H */
