find_program(SCDOC scdoc REQUIRED)

# Not in bin/, which holds only what is installed.
file(GLOB sources CONFIGURE_DEPENDS *.c)
add_executable(write-reference ${sources})
target_link_libraries(write-reference PRIVATE commands)
set_target_properties(write-reference PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})

function(completion shell file folder)
  add_custom_command(OUTPUT ${file} COMMAND write-reference ${shell} > ${file} DEPENDS write-reference)
  install(FILES ${CMAKE_CURRENT_BINARY_DIR}/${file} DESTINATION ${CMAKE_INSTALL_DATADIR}/${folder})
endfunction()

# The page's line @REFERENCE@ is replaced by what the program prints; the other arguments follow it.
function(man_page name section program)
  set(page ${name}.${section})
  add_custom_command(
    OUTPUT ${page}
    DEPENDS ${page}.scd ${program}
    COMMAND ${program} ${ARGN} > ${page}.part
    COMMAND sed -e "/^@REFERENCE/r ${page}.part" -e "/^@REFERENCE/d" ${CMAKE_CURRENT_SOURCE_DIR}/${page}.scd > ${page}.whole
    COMMAND ${SCDOC} < ${page}.whole > ${page}
    VERBATIM)
  install(FILES ${CMAKE_CURRENT_BINARY_DIR}/${page} DESTINATION ${CMAKE_INSTALL_MANDIR}/man${section})
endfunction()

completion(bash fprofctl.bash bash-completion/completions)
completion(zsh _fprofctl zsh/vendor-completions)
completion(fish fprofctl.fish fish/vendor_completions.d)
man_page(fprofctl 1 write-reference man)
man_page(fprofd 8 fprofd --help | sed -nEf ${CMAKE_CURRENT_SOURCE_DIR}/help-to-scdoc.sed)
add_custom_target(reference ALL DEPENDS fprofctl.bash _fprofctl fprofctl.fish fprofctl.1 fprofd.8)
