fprof_library(commands USES formats render)
