pkg_check_modules(cmocka REQUIRED IMPORTED_TARGET cmocka)

# unit_test(NAME library...) builds and registers NAME_test.c.
function(unit_test name)
  add_executable(${name}_test ${name}_test.c)
  set_target_properties(${name}_test PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
  target_link_libraries(${name}_test PRIVATE PkgConfig::cmocka ${ARGN})
  add_test(NAME ${name} COMMAND ${name}_test)
endfunction()

unit_test(common common)
unit_test(demangle symbols)
unit_test(range_index symbols)
unit_test(settings_file common)
unit_test(store schema)
unit_test(time_text common)

add_executable(name_offsets name_offsets.c)
set_target_properties(name_offsets PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
target_link_libraries(name_offsets PRIVATE symbols)

add_executable(make_database make_database.c)
set_target_properties(make_database PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
target_link_libraries(make_database PRIVATE schema)

unit_test(unwind_table unwind PkgConfig::libdw)
add_executable(unwind_stopped unwind_stopped.c)
set_target_properties(unwind_stopped PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
target_link_libraries(unwind_stopped PRIVATE capture)

add_executable(make_history make_history.c)
set_target_properties(make_history PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
target_link_libraries(make_history PRIVATE schema)

add_executable(reseal reseal.c)
set_target_properties(reseal PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
target_link_libraries(reseal PRIVATE schema)
