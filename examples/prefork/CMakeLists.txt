add_library(forkgpu-demo-pictures STATIC picture.cpp)
target_include_directories(forkgpu-demo-pictures PUBLIC ${PROJECT_SOURCE_DIR})
target_link_libraries(forkgpu-demo-pictures PUBLIC forkgpu-image)

add_executable(forkgpu-demo main.cpp options.cpp workers.cpp)
forkgpu_add_kernels(forkgpu-demo shift_lab.cu)
target_link_libraries(forkgpu-demo PRIVATE forkgpu forkgpu-demo-pictures CLI11::CLI11)

# What its private broker runs.
foreach(program forkgpud forkgpu-engine-cpu forkgpu-compiler-cpu forkgpu-engine-cuda forkgpu-compiler-cuda)
  if(TARGET ${program})
    add_dependencies(forkgpu-demo ${program})
  endif()
endforeach()
