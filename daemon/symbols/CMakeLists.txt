fprof_library(symbols USES elf_file iberty PACKAGES libdeflate libdw liblzma libzstd)
