cmake_minimum_required(VERSION 3.20.6...3.22.6 FATAL_ERROR)

project(AdaptiveRegistration)

# To be filled in when the project is published: its page, and the address under which its files are served raw.
set(PROJECT_PAGE "")
set(PROJECT_FILES "")

set(EXTENSION_CONTRIBUTORS "The AdaptiveRegistration contributors")
set(EXTENSION_DESCRIPTION "Deformable CT-MR registration for adaptive radiotherapy: carries planning contours, points and dose onto today's scan, says which to doubt, and exports DICOM. Research software, not a medical device.")
set(EXTENSION_DEPENDS "PyTorch")
set(EXTENSION_LICENSE_FILE "${CMAKE_CURRENT_SOURCE_DIR}/LICENSE")
set(EXTENSION_README_FILE "${CMAKE_CURRENT_SOURCE_DIR}/README.md")
if(PROJECT_PAGE AND PROJECT_FILES)
  set(EXTENSION_HOMEPAGE "${PROJECT_PAGE}")
  set(EXTENSION_ICONURL "${PROJECT_FILES}/Resources/Icons/AdaptiveRegistration.png")
  set(EXTENSION_SCREENSHOTURLS "${PROJECT_FILES}/Resources/Screenshots/review.png ${PROJECT_FILES}/Resources/Screenshots/views.png")
endif()

find_package(Slicer REQUIRED)
include(${Slicer_USE_FILE})

# An install takes only what is listed, so a list that differs from its folder stops the build.
function(check_listed patterns)
  file(GLOB_RECURSE present CONFIGURE_DEPENDS RELATIVE "${CMAKE_CURRENT_SOURCE_DIR}" ${patterns})
  list(FILTER present EXCLUDE REGEX "\\.pyc$|/\\.")
  set(missing ${ARGN})
  list(REMOVE_ITEM missing ${present})
  list(REMOVE_ITEM present ${ARGN})
  if(missing OR present)
    message(FATAL_ERROR "Not listed: [${present}]. Listed but missing: [${missing}].")
  endif()
endfunction()

add_subdirectory(Logic)
add_subdirectory(Resources)
add_subdirectory(PatchRegNet)
add_subdirectory(DiffeoSwinReg)

include(${Slicer_EXTENSION_GENERATE_CONFIG})
include(${Slicer_EXTENSION_CPACK})
