# Install rules and the tarball. Every path in the result is relative, so the tree can be moved.

include(CMakePackageConfigHelpers)
set(package_dir "${CMAKE_INSTALL_LIBDIR}/cmake/opmeter")

configure_package_config_file(cmake/opmeterConfig.cmake.in opmeterConfig.cmake
  INSTALL_DESTINATION "${package_dir}" PATH_VARS CMAKE_INSTALL_INCLUDEDIR CMAKE_INSTALL_LIBDIR CMAKE_INSTALL_BINDIR)
# The ABI only ever grows, so any later version will do.
write_basic_package_version_file(opmeterConfigVersion.cmake COMPATIBILITY AnyNewerVersion)

file(RELATIVE_PATH pc_to_include "${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig" "${CMAKE_INSTALL_FULL_INCLUDEDIR}")
string(JOIN " " pc_private ${OPMETER_STATIC_LINK_OPTIONS} ${OPMETER_STATIC_LIBRARIES})
configure_file(cmake/opmeter.pc.in opmeter.pc @ONLY)

install(DIRECTORY include/ TYPE INCLUDE COMPONENT library)
if(WIN32)
  install(PROGRAMS ${shared_files} TYPE BIN COMPONENT library)
else()
  install(PROGRAMS ${shared_files} TYPE LIB COMPONENT library)
endif()
install(FILES ${library_files} TYPE LIB COMPONENT library)
install(FILES cmake/opmeterTargets.cmake "${PROJECT_BINARY_DIR}/opmeterConfig.cmake"
  "${PROJECT_BINARY_DIR}/opmeterConfigVersion.cmake" DESTINATION "${package_dir}" COMPONENT library)
install(FILES "${PROJECT_BINARY_DIR}/opmeter.pc" DESTINATION "${CMAKE_INSTALL_LIBDIR}/pkgconfig"
  COMPONENT library)
install(FILES LICENSE DESTINATION "${CMAKE_INSTALL_DATAROOTDIR}/doc/opmeter" COMPONENT library)
if(OPMETER_BUILD_COMMAND)
  install(PROGRAMS "${command_file}" TYPE BIN COMPONENT command)
endif()
if(attach_file)
  install(PROGRAMS "${attach_file}" TYPE LIB COMPONENT command)
  # The Python package, which `opmeter run` needs. It has links where the wheel has the libraries.
  set(python_dir "${CMAKE_INSTALL_LIBDIR}/opmeter/python/opmeter")
  set(links "${PROJECT_BINARY_DIR}/python-links")
  file(MAKE_DIRECTORY "${links}")
  file(CREATE_LINK ../../../libopmeter.so.1 "${links}/libopmeter.so" SYMBOLIC)
  file(CREATE_LINK ../../../libopmeter_attach.so "${links}/libopmeter_attach.so" SYMBOLIC)
  install(DIRECTORY python/opmeter/ "${links}/" DESTINATION "${python_dir}" COMPONENT command
    PATTERN __pycache__ EXCLUDE)
endif()

if(PROJECT_IS_TOP_LEVEL)
  set(CPACK_GENERATOR TGZ)
  set(CPACK_SOURCE_GENERATOR "")
  string(TOLOWER "${CMAKE_SYSTEM_NAME}" system)
  set(CPACK_PACKAGE_FILE_NAME "opmeter-${PROJECT_VERSION}-${system}-${CMAKE_SYSTEM_PROCESSOR}")
  include(CPack)
endif()
