fprof_library(render USES analysis sql)
