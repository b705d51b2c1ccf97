fprof_library(worker_client USES common)
