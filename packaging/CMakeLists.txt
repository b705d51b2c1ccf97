configure_file(fprofd.service.in fprofd.service @ONLY)
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/fprofd.service DESTINATION lib/systemd/system)
install(FILES fprof.sysusers DESTINATION lib/sysusers.d RENAME fprof.conf)
