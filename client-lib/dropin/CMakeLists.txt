# A weak definition of every driver function, which the sources override for those that work.
file(STRINGS driver_functions.txt lines REGEX "^cu")
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS driver_functions.txt)
string(REPLACE " " ";" functions "${lines}")
list(TRANSFORM functions REPLACE ".+"
  "__attribute__((weak)) int \\0(void) { return refuse_call(\"\\0\")@semicolon@ }")
list(JOIN functions "\n" refusals)
set(semicolon ";")
file(CONFIGURE OUTPUT refusals.c CONTENT "int refuse_call(const char* name);\n${refusals}\n" @ONLY)

add_library(forkgpu-dropin SHARED
  boxes.cpp contexts.cpp copies.cpp devices.cpp errors.cpp launches.cpp memory.cpp modules.cpp process.cpp queue.cpp
  kept_memory.cpp streams.cpp ${CMAKE_CURRENT_BINARY_DIR}/refusals.c)
target_include_directories(forkgpu-dropin PRIVATE ${PROJECT_SOURCE_DIR})
target_link_libraries(forkgpu-dropin PRIVATE forkgpu Threads::Threads)
# nodelete: the fork handlers must outlive a dlclose().
target_link_options(forkgpu-dropin PRIVATE
  "LINKER:-z,nodelete" "LINKER:-Bsymbolic" "LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map")

# In a folder of its own, which only `forkgpu run` puts on the library path. The marker is kStandInMarker.
set(folder libexec/forkgpu/dropin)
set_target_properties(forkgpu-dropin PROPERTIES
  OUTPUT_NAME cuda SUFFIX .so.1 LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/${folder}
  INSTALL_RPATH "$ORIGIN/../../../lib")
file(CONFIGURE OUTPUT ${PROJECT_BINARY_DIR}/${folder}/forkgpu-stand-in
  CONTENT "This libcuda.so.1 is forkgpu's stand-in. A broker drops this folder from its engines' library path.\n")
install(TARGETS forkgpu-dropin LIBRARY DESTINATION ${folder})
install(FILES ${PROJECT_BINARY_DIR}/${folder}/forkgpu-stand-in DESTINATION ${folder})
