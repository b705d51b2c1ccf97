fprof_library(runtimes USES capture symbols schema)
