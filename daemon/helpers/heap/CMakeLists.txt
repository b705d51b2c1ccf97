# It is loaded into any program: one built without sanitizers, with musl, or with an old glibc. So it calls little of libc.
add_library(heap_library MODULE bindings.c hooks.c python.c sampling.c)
target_compile_options(heap_library PRIVATE -O2 -fno-sanitize=all -fno-builtin -fno-stack-protector -fvisibility=hidden
                                            -U_FORTIFY_SOURCE)
# bindings_unexport writes to the symbol table, so no code may share its pages.
target_link_options(heap_library PRIVATE -fno-sanitize=all -Wl,-z,now,-z,separate-code -Wl,-Bsymbolic-functions)
target_link_libraries(heap_library PRIVATE -Wl,--push-state,--no-as-needed,-l:libdl.so.2,--pop-state)
set_target_properties(heap_library PROPERTIES PREFIX "" OUTPUT_NAME fprof-heap LIBRARY_OUTPUT_DIRECTORY
                                              ${CMAKE_RUNTIME_OUTPUT_DIRECTORY})
install(TARGETS heap_library DESTINATION ${FPROF_HELPER_DIR})
