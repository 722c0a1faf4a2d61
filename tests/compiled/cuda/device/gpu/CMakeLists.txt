# A binary of its own: it exports the driver's symbols, which would shadow a real driver's.
lockstep_test(fake_gpu_test DEPS lockstep_cuda_device)
set_target_properties(fake_gpu_test PROPERTIES ENABLE_EXPORTS ON)

find_path(CUDA_HEADERS cublas_v2.h PATHS ENV CUDA_HOME /usr/local/cuda PATH_SUFFIXES include)
if(CUDA_HEADERS)
  target_include_directories(fake_gpu_test SYSTEM PRIVATE ${CUDA_HEADERS})
endif()

# The same fake under the names of NVIDIA's libraries, for LOCKSTEP_CUDA_LIBS. Its copy of `sim` is
# private to it. Abseil's archives cannot go into a shared library, so its shared ones come first.
add_library(fake_cuda MODULE fake_driver.cc)
target_link_libraries(fake_cuda PRIVATE ${ABSEIL_LINK_LIBRARIES} lockstep_cuda_device)
file(CONFIGURE OUTPUT exports.map CONTENT "{ global: cu*; local: *; };")
target_link_options(fake_cuda PRIVATE -Wl,--version-script=${CMAKE_CURRENT_BINARY_DIR}/exports.map)
set(folder ${PROJECT_BINARY_DIR}/tests/fake_cuda)
set_target_properties(fake_cuda PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${folder} OUTPUT_NAME cuda
                                           SUFFIX .so.1)
add_custom_command(TARGET fake_cuda POST_BUILD
                   COMMAND ${CMAKE_COMMAND} -E create_symlink libcuda.so.1 ${folder}/libcublas.so.13)
