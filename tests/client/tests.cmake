target_sources(forkgpu-tests PRIVATE ${CMAKE_CURRENT_LIST_DIR}/from_c.c ${CMAKE_CURRENT_LIST_DIR}/image_from_c.c)
target_link_libraries(forkgpu-tests PRIVATE forkgpu-image)
forkgpu_embed(forkgpu-tests solver_source ${PROJECT_SOURCE_DIR}/examples/solver/solver.cu)

# The plug-in exports only its entry points, or libstdc++'s unique symbols would keep it from ever being unloaded.
set(plugin ${CMAKE_CURRENT_LIST_DIR}/plugin)
add_library(forkgpu-test-plugin MODULE ${plugin}/plugin.cpp)
target_link_libraries(forkgpu-test-plugin PRIVATE forkgpu)
target_link_options(forkgpu-test-plugin PRIVATE "LINKER:--version-script=${plugin}/exports.map")
add_executable(forkgpu-test-plugin-host ${plugin}/host.cpp)
target_link_libraries(forkgpu-test-plugin-host PRIVATE Threads::Threads ${CMAKE_DL_LIBS})
add_dependencies(forkgpu-tests forkgpu-test-plugin forkgpu-test-plugin-host)
