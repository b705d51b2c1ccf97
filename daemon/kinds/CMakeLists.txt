fprof_library(kinds USES schema)
