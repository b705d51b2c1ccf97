fprof_library(pipeline USES heap process runtimes PACKAGES libsystemd)
