fprof_library(store_write USES store_migrate)
