fprof_library(runtimes USES process symbols schema)
