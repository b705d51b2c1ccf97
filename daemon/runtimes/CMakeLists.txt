fprof_library(runtimes USES process)
