fprof_library(elf_file USES common PACKAGES libdeflate libelf libzstd)
