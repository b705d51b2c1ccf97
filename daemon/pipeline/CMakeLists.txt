fprof_library(pipeline USES process runtimes)
