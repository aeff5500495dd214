add_library(forkgpu-codecs STATIC
  colour.cpp exif.cpp fork_delay.cpp formats.cpp icc_transform.cpp jpeg_blocks.cpp jpeg_decode.cpp jpeg_encode.cpp
  jpeg_errors.cpp jpeg_layout.cpp jpeg_probe.cpp jpeg_scan.cpp jpeg_segments.cpp png_pixels.cpp png_probe.cpp
  signatures.cpp webp_decode.cpp webp_encode.cpp)
target_link_libraries(forkgpu-codecs PUBLIC forkgpu-protocol
  PRIVATE PkgConfig::jpeg PkgConfig::png PkgConfig::webp PkgConfig::lcms)
