set(resources
  Icons/AdaptiveRegistration.png
  Icons/DiffeoSwinReg.png
  Icons/DiffeoSwinRegSample.png
  Icons/PatchRegNet.png
  Icons/PatchRegNetSample.png
  UI/Panel.ui
)
check_listed("Icons/*;UI/*" ${resources})

# Both modules share these. They go into the build tree, where CTest runs the modules, and into the install.
foreach(resource IN LISTS resources)
  configure_file("${resource}" "${CMAKE_BINARY_DIR}/${Slicer_QTSCRIPTEDMODULES_LIB_DIR}/Resources/${resource}" COPYONLY)
  get_filename_component(folder "${resource}" DIRECTORY)
  install(FILES "${resource}" DESTINATION "${Slicer_INSTALL_QTSCRIPTEDMODULES_LIB_DIR}/Resources/${folder}" COMPONENT RuntimeLibraries)
endforeach()
