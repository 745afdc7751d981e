slicerMacroBuildScriptedModule(NAME DiffeoSwinReg SCRIPTS DiffeoSwinReg.py WITH_GENERIC_TESTS)

if(BUILD_TESTING)
  slicer_add_python_unittest(SCRIPT DiffeoSwinReg.py)
endif()
