add_executable(forkgpu-codec-tests
  colour_test.cpp damage_test.cpp encode_test.cpp jpeg_layout_test.cpp jpeg_scan_test.cpp probe_test.cpp samples.cpp)
target_link_libraries(forkgpu-codec-tests PRIVATE forkgpu-codecs)
forkgpu_add_tests(forkgpu-codec-tests)
