fprof_library(store_upkeep USES store_read store_write)
