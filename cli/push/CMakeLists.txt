fprof_library(push USES commands PACKAGES libcurl)
fprof_helper(fprof-push push)
