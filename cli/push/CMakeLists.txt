fprof_library(push USES commands PACKAGES libcurl inih)
fprof_helper(fprof-push push)
