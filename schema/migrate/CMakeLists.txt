fprof_library(store_migrate USES store_format)
