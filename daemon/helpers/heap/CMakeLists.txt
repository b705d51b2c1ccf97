# It is loaded into programs that were built without sanitizers.
add_library(heap_library MODULE fprof_heap.c)
target_compile_options(heap_library PRIVATE -O2 -fno-sanitize=all -fno-builtin)
target_link_options(heap_library PRIVATE -fno-sanitize=all -Wl,-z,now -Wl,-Bsymbolic-functions)
set_target_properties(heap_library PROPERTIES PREFIX "" OUTPUT_NAME fprof-heap LIBRARY_OUTPUT_DIRECTORY
                                              ${CMAKE_RUNTIME_OUTPUT_DIRECTORY})
install(TARGETS heap_library DESTINATION ${FPROF_HELPER_DIR})
