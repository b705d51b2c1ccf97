find_program(BPF_CLANG NAMES clang REQUIRED)
find_program(BPFTOOL NAMES bpftool HINTS /usr/sbin REQUIRED)

if(CMAKE_SYSTEM_PROCESSOR STREQUAL aarch64)
  set(bpf_arch arm64)
else()
  set(bpf_arch x86)
endif()

file(GLOB bpf_headers CONFIGURE_DEPENDS *.h)
add_custom_command(
  OUTPUT sampler.skel.h
  DEPENDS sampler.bpf.c ${bpf_headers}
  COMMAND ${BPF_CLANG} -target bpf -mcpu=v3 -O2 -g -Wall -Wextra $<$<BOOL:${FPROF_WERROR}>:-Werror>
          -D__TARGET_ARCH_${bpf_arch} -I${PROJECT_SOURCE_DIR} -idirafter ${CMAKE_SYSROOT}/usr/include/${CMAKE_LIBRARY_ARCHITECTURE}
          -ffile-prefix-map=${PROJECT_SOURCE_DIR}/= -c ${CMAKE_CURRENT_SOURCE_DIR}/sampler.bpf.c -o sampler.debug.o
  COMMAND ${BPFTOOL} gen object sampler.o sampler.debug.o
  COMMAND ${BPFTOOL} gen skeleton sampler.o name programs > sampler.skel.h
  COMMAND_EXPAND_LISTS)
add_custom_target(bpf_skeleton DEPENDS sampler.skel.h)

add_library(bpf_programs INTERFACE)
add_dependencies(bpf_programs bpf_skeleton)
target_include_directories(bpf_programs SYSTEM INTERFACE ${CMAKE_CURRENT_BINARY_DIR})
