# Only packaging/build-archive installs it. It must not load libcurl or ncurses into the programs that have no use for them.
add_library(fprof-data-paths SHARED data_paths.c)
target_include_directories(fprof-data-paths SYSTEM PRIVATE ${libcurl_INCLUDE_DIRS} ${ncursesw_INCLUDE_DIRS})
