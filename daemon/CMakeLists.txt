add_subdirectory(elf)
add_subdirectory(symbols)
