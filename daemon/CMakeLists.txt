add_subdirectory(elf)
