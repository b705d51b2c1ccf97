fprof_library(pipeline USES process runtimes PACKAGES libsystemd)
