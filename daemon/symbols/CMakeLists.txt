fprof_library(symbols USES elf_file iberty PACKAGES libdw liblzma)
