pkg_check_modules(CMOCKA REQUIRED IMPORTED_TARGET cmocka)
# cmocka 2 warns of assertions such as assert_in_range, whose successors cmocka 1 lacks.
add_compile_definitions(CMOCKA_DISABLE_DEPRECATION_WARNINGS)

file(GLOB unit_tests CONFIGURE_DEPENDS unit/*_test.c)
file(GLOB unit_support CONFIGURE_DEPENDS unit/*.c)
list(FILTER unit_support EXCLUDE REGEX "_test\\.c$")
add_library(unit_support STATIC ${unit_support})
target_link_libraries(unit_support PUBLIC widefs_tools PkgConfig::CMOCKA)

add_subdirectory(fuzz)
add_subdirectory(load)

foreach(source IN LISTS unit_tests)
  get_filename_component(name ${source} NAME_WE)
  add_executable(${name} ${source})
  target_link_libraries(${name} PRIVATE unit_support)
  add_test(NAME ${name} COMMAND ${name})
endforeach()

if(WIDEFS_MONGODB)
  add_subdirectory(cluster)
endif()

# These replace calls of the C library, so they stay out of the other tests.
target_sources(crash_test PRIVATE faults/disk_trace.c faults/power_cut.c)
target_sources(bulk_crash_test PRIVATE faults/disk_trace.c faults/power_cut.c)
