add_subdirectory(elf)
add_subdirectory(symbols)
add_subdirectory(unwind)
