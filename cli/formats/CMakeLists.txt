fprof_library(formats USES analysis render PACKAGES libdeflate)
