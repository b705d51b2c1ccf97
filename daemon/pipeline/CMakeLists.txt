fprof_library(pipeline USES kinds labels runtimes PACKAGES libsystemd libzstd)
