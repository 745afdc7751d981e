# Both modules share these. They go into the build tree, where CTest runs the modules, and into the install.
file(GLOB resources CONFIGURE_DEPENDS RELATIVE "${CMAKE_CURRENT_SOURCE_DIR}" "Icons/*.png" "UI/*.ui")
foreach(resource IN LISTS resources)
  configure_file("${resource}" "${CMAKE_BINARY_DIR}/${Slicer_QTSCRIPTEDMODULES_LIB_DIR}/Resources/${resource}" COPYONLY)
endforeach()

install(DIRECTORY Icons UI DESTINATION "${Slicer_INSTALL_QTSCRIPTEDMODULES_LIB_DIR}/Resources" COMPONENT RuntimeLibraries)
