fprof_library(analysis USES schema)
