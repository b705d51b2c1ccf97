fprof_library(jit USES common)
