fprof_library(elf_file USES common PACKAGES libelf)
