fprof_library(common)
file(RELATIVE_PATH helpers_from_bin ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBEXECDIR}/fprof)
set_source_files_properties(programs.c PROPERTIES COMPILE_DEFINITIONS HELPERS_FROM_BIN="${helpers_from_bin}")
