# fuzz_target(NAME library...) builds NAME.c with libFuzzer.
function(fuzz_target name)
  add_executable(fuzz-${name} ${name}.c)
  target_link_libraries(fuzz-${name} PRIVATE ${ARGN})
  target_link_options(fuzz-${name} PRIVATE -fsanitize=fuzzer)
endfunction()

fuzz_target(block schema)
fuzz_target(elf_names symbols)
fuzz_target(elf_tables unwind)
fuzz_target(perf_map runtimes)
fuzz_target(times common)
