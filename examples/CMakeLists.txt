add_subdirectory(prefork)
add_subdirectory(sliced-gemm)
add_subdirectory(solver)
add_subdirectory(ice-server)
