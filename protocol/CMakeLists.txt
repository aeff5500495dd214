set(generated ${PROJECT_BINARY_DIR}/generated)
file(GLOB schemas CONFIGURE_DEPENDS schema/*.fbs)
list(TRANSFORM schemas REPLACE ".*/(.*)\\.fbs" "${generated}/wire/\\1_generated.h" OUTPUT_VARIABLE headers)
add_custom_command(
  OUTPUT ${headers}
  COMMAND ${FORKGPU_FLATC} --cpp --cpp-std c++17 --scoped-enums --gen-object-api -o ${generated}/wire ${schemas}
  DEPENDS ${schemas}
  VERBATIM)

add_library(forkgpu-protocol STATIC
  ${headers} broker_folder.cpp control_exchange.cpp descriptor.cpp error.cpp launch_shape.cpp message_checks.cpp
  packet_socket.cpp ops/gemm.cpp ops/jpeg.cpp ops/image.cpp ring.cpp shared_memory.cpp)
target_include_directories(forkgpu-protocol PUBLIC ${PROJECT_SOURCE_DIR})
target_include_directories(forkgpu-protocol SYSTEM PUBLIC ${generated})
target_compile_definitions(forkgpu-protocol PUBLIC FORKGPU_VERSION="${PROJECT_VERSION}")
target_link_libraries(forkgpu-protocol PUBLIC fmt::fmt PkgConfig::zmq Threads::Threads PRIVATE Boost::headers)
