fprof_library(kinds USES labels)
