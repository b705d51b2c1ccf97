fprof_library(labels USES capture schema)
