# What `cmake --install` puts under its prefix. scripts/package builds both packages from the same.
include(GNUInstallDirs)

set(generated ${PROJECT_BINARY_DIR}/generated)
foreach(entry IN ITEMS "man;headroom.1;man/man1" "bash;headroom;bash-completion/completions" "zsh;_headroom;zsh/site-functions")
  list(POP_FRONT entry what name folder)
  add_custom_command(OUTPUT ${generated}/${name} DEPENDS headroom COMMAND ${CMAKE_COMMAND} -E make_directory ${generated}
                     COMMAND headroom generate ${what} > ${generated}/${name})
  list(APPEND generated_files ${generated}/${name})
  install(FILES ${generated}/${name} DESTINATION ${CMAKE_INSTALL_DATADIR}/${folder})
endforeach()
add_custom_target(reference ALL DEPENDS ${generated_files})

install(TARGETS headroom)
install(FILES README.md TYPE DOC)
install(DIRECTORY docs examples TYPE DOC USE_SOURCE_PERMISSIONS)
install(FILES systemd/sysusers.conf DESTINATION lib/sysusers.d RENAME headroom.conf)
install(FILES systemd/headroom.service DESTINATION lib/systemd/system)
