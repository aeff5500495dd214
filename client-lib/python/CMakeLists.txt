# Lays the package into the build tree, so that PYTHONPATH=BUILD/python works. Links stand for the folders
# that a wheel has inside the package.
set(package ${PROJECT_BINARY_DIR}/python/forkgpu)
file(MAKE_DIRECTORY ${package})
foreach(folder bin lib)
  file(CREATE_LINK ../../${folder} ${package}/${folder} SYMBOLIC)
endforeach()

file(GLOB sources CONFIGURE_DEPENDS forkgpu/*.py forkgpu/py.typed)
list(TRANSFORM sources REPLACE "^.*/" ${package}/ OUTPUT_VARIABLE copies)
add_custom_command(
  OUTPUT ${copies}
  COMMAND ${CMAKE_COMMAND} -E copy ${sources} ${package}
  DEPENDS ${sources}
  COMMENT "Copying the Python package"
  VERBATIM)
add_custom_target(forkgpu-python ALL DEPENDS ${copies})
add_dependencies(forkgpu-python forkgpu forkgpu-image)
