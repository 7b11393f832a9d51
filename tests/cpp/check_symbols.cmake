# A per-ISA object may define no external code but its entry points, which have the instruction set
# in their names. The linker could give anything else to callers on a processor that cannot run it.
execute_process(COMMAND ${NM} --demangle --extern-only --defined-only ${OBJECTS}
  OUTPUT_VARIABLE listing COMMAND_ERROR_IS_FATAL ANY)
string(REGEX MATCHALL " [TWi] [^\n]*" functions "${listing}")
if(NOT functions)
  message(FATAL_ERROR "No entry points found in ${OBJECTS}")
endif()
list(FILTER functions EXCLUDE REGEX "<\\(edgewise::Isa\\)[0-9]>")
if(functions)
  message(FATAL_ERROR "Shared code in a per-ISA object: ${functions}")
endif()
