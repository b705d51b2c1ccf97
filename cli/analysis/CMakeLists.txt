fprof_library(analysis USES schema m PACKAGES libpcre2-8)
