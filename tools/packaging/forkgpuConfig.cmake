# find_package(forkgpu) gives the targets forkgpu::forkgpu and forkgpu::image, and forkgpu_add_kernels().
include("${CMAKE_CURRENT_LIST_DIR}/forkgpuTargets.cmake")
include("${CMAKE_CURRENT_LIST_DIR}/ForkgpuAddKernels.cmake")
