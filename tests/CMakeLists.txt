find_package(Catch2 REQUIRED)
include(Catch)

# Tests spend their time in other processes, so they are built for quick compilation.
add_compile_options(-O0)

add_library(forkgpu-test-support STATIC support/catch_main.cpp support/environment.cpp support/process.cpp)
target_link_libraries(forkgpu-test-support PUBLIC forkgpu-protocol Catch2::Catch2)

# Makes each of an executable's test cases a CTest test, run in a process of its own.
function(forkgpu_add_tests target)
  target_link_libraries(${target} PRIVATE forkgpu-test-support)
  catch_discover_tests(${target} PROPERTIES SKIP_REGULAR_EXPRESSION "TEST SKIPPED" TIMEOUT 300)
endfunction()

# Every test that drives the product from outside. It never loads CUDA, so it can fork.
add_executable(forkgpu-tests support/broker.cpp)
target_link_libraries(forkgpu-tests PRIVATE forkgpu nlohmann_json::nlohmann_json)
forkgpu_add_tests(forkgpu-tests)
set(FORKGPU_TEST_FOLDERS protocol client broker compiler kernels tools CACHE STRING "The folders of tests to build")
foreach(folder ${FORKGPU_TEST_FOLDERS})
  file(GLOB sources CONFIGURE_DEPENDS ${folder}/*.cpp)
  target_sources(forkgpu-tests PRIVATE ${sources})
  include(${CMAKE_CURRENT_SOURCE_DIR}/${folder}/tests.cmake OPTIONAL)
endforeach()

add_subdirectory(codecs)
add_subdirectory(device)
add_subdirectory(python)
if(FORKGPU_SANITIZE STREQUAL thread)
  # Only the files with tests of threads, for tools/sanitize-threads.sh.
  target_sources(forkgpu-tests PRIVATE client/fork_test.cpp client/job_test.cpp client/thread_test.cpp)
elseif(FORKGPU_SANITIZE)
  target_sources(forkgpu-engine-cpu PRIVATE support/kernel_faults.cpp)
  add_subdirectory(fuzz)
endif()
