fprof_library(top USES commands PACKAGES ncursesw)
fprof_helper(fprof-top top)
