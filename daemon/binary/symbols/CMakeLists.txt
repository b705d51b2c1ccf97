fprof_library(symbols USES elf_file iberty PACKAGES libdw liblzma)

# Debian has libiberty's headers in a folder of their own, and Red Hat does not.
find_path(IBERTY_INCLUDE demangle.h PATH_SUFFIXES libiberty REQUIRED)
target_include_directories(symbols SYSTEM PRIVATE ${IBERTY_INCLUDE})
