add_subdirectory(elf)
add_subdirectory(jit)
add_subdirectory(symbols)
add_subdirectory(unwind)
