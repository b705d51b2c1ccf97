fprof_library(store_model USES common)
