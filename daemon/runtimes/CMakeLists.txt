fprof_library(runtimes USES process schema)
