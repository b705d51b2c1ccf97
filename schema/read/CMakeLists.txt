fprof_library(store_read USES store_migrate)
