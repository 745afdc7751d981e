# Listed from the folder, so that a new file cannot be left out. The package lands beside the modules.
file(GLOB_RECURSE scripts CONFIGURE_DEPENDS RELATIVE "${CMAKE_CURRENT_SOURCE_DIR}" "adaptreg/*.py")
file(GLOB_RECURSE package_data CONFIGURE_DEPENDS RELATIVE "${CMAKE_CURRENT_SOURCE_DIR}" "adaptreg/*")
list(FILTER package_data EXCLUDE REGEX "\\.pyc?$|/\\.")

slicerMacroBuildScriptedModule(NAME AdaptiveRegistrationPackage SCRIPTS ${scripts} RESOURCES ${package_data})
