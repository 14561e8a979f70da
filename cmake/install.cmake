# cmake --install, and the .deb and the tarball that cpack makes of it.

include(GNUInstallDirs)
include(CMakePackageConfigHelpers)
set(config_folder ${CMAKE_INSTALL_LIBDIR}/cmake/gradus)
get_target_property(gradus_type gradus TYPE)

install(TARGETS gradus EXPORT gradus-targets INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(EXPORT gradus-targets NAMESPACE gradus:: DESTINATION ${config_folder})
install(DIRECTORY ${gradus_folders} include/ DESTINATION ${CMAKE_INSTALL_INCLUDEDIR}/gradus
        FILES_MATCHING PATTERN *.hpp PATTERN sets EXCLUDE)
install(FILES LICENSE DESTINATION ${CMAKE_INSTALL_DOCDIR} RENAME copyright)
install(DIRECTORY docs DESTINATION ${CMAKE_INSTALL_DOCDIR})
install(FILES README.md DESTINATION ${CMAKE_INSTALL_DOCDIR} OPTIONAL)

if(TARGET gradus_distributed)
  set_target_properties(gradus_distributed PROPERTIES EXPORT_NAME distributed INSTALL_RPATH $ORIGIN)
  install(TARGETS gradus_distributed EXPORT gradus-distributed)
  install(EXPORT gradus-distributed NAMESPACE gradus:: DESTINATION ${config_folder})
endif()

if(TARGET gradus_command)
  if(gradus_type STREQUAL SHARED_LIBRARY)
    file(RELATIVE_PATH lib_from_bin ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR})
    set_target_properties(gradus_command PROPERTIES INSTALL_RPATH $ORIGIN/${lib_from_bin})
  endif()
  install(TARGETS gradus_command)
endif()

configure_package_config_file(cmake/gradus-config.cmake.in gradus-config.cmake INSTALL_DESTINATION ${config_folder})
write_basic_package_version_file(gradus-config-version.cmake COMPATIBILITY SameMinorVersion)
install(FILES ${PROJECT_BINARY_DIR}/gradus-config.cmake ${PROJECT_BINARY_DIR}/gradus-config-version.cmake
              cmake/dependencies.cmake cmake/xtensor.cmake DESTINATION ${config_folder})

if(gradus_type STREQUAL STATIC_LIBRARY)
  set(gradus_pc_libs "-lhwy -lopenblas -lz ${Iconv_LIBRARY} -fopenmp -pthread")
else()
  set(gradus_pc_libs "-Wl,-rpath,\${libdir}")
endif()
file(RELATIVE_PATH gradus_prefix_from_pc ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig ${CMAKE_INSTALL_PREFIX})
configure_file(cmake/gradus.pc.in gradus.pc @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/gradus.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)

if(PROJECT_IS_TOP_LEVEL)
  set(CPACK_GENERATOR DEB TGZ)
  set(CPACK_PACKAGE_CONTACT "The gradus authors")
  set(CPACK_PACKAGE_DESCRIPTION "The C++20 library with its headers, and the gradus command.")
  set(CPACK_SYSTEM_NAME linux-${CMAKE_SYSTEM_PROCESSOR})
  set(CPACK_STRIP_FILES ON)
  set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
  set(CPACK_DEBIAN_PACKAGE_SECTION science)
  set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
  set(CPACK_DEBIAN_PACKAGE_DEPENDS
      "libhwy-dev, libopenblas-openmp-dev | libopenblas-dev, zlib1g-dev, gnuplot-nox | gnuplot")
  set(CPACK_DEBIAN_PACKAGE_RECOMMENDS libxtensor-dev)
  set(CPACK_DEBIAN_PACKAGE_SUGGESTS libopenmpi-dev)
  include(CPack)
endif()
