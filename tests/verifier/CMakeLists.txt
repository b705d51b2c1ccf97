set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
add_executable(load_programs load_programs.c)
target_link_libraries(load_programs PRIVATE daemon)

# The same with another compiler's programs. Its own copy of daemon/capture is linked in place of the library's.
find_program(OTHER_BPF_CLANG NAMES clang-19 REQUIRED)
fprof_bpf_programs(other_bpf_programs ${OTHER_BPF_CLANG})
file(GLOB capture_sources CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/daemon/capture/*.c)
add_executable(load_other_programs load_programs.c ${capture_sources})
target_link_libraries(load_other_programs PRIVATE daemon other_bpf_programs)
set_target_properties(load_other_programs PROPERTIES EXPORT_COMPILE_COMMANDS OFF)
