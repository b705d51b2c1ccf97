fprof_library(process USES capture worker_client schema)
