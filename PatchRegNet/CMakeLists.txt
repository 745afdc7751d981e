slicerMacroBuildScriptedModule(NAME PatchRegNet SCRIPTS PatchRegNet.py WITH_GENERIC_TESTS)

if(BUILD_TESTING)
  slicer_add_python_unittest(SCRIPT PatchRegNet.py)
endif()
