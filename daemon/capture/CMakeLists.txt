fprof_library(capture USES unwind PACKAGES libbpf)
target_link_libraries(capture PRIVATE bpf_programs)
