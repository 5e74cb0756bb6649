# Every pairing of two real versions of opmeter: the first release, and a later one whose function
# table has grown. `make test-versions` builds both and gives their folders. Without them this
# topic has no tests.
if(NOT OPMETER_FIRST_RELEASE)
  return()
endif()

set(first_include "${OPMETER_FIRST_RELEASE}/source/include")
set(first_library "${OPMETER_FIRST_RELEASE}/lib/libopmeter.so.1")
set(grown_include "${OPMETER_GROWN}/include")
set(grown_library "${OPMETER_GROWN}/lib/libopmeter.so.1")
set(versions first grown)
set(delegates delegate.c delegate.cpp linked_delegate.c)

foreach(version IN LISTS versions)
  add_library(${version}_headers INTERFACE)
  target_include_directories(${version}_headers INTERFACE "${${version}_include}" ../support)
  target_compile_definitions(${version}_headers INTERFACE
    OWN_LIBRARY="${${version}_library}" $<$<STREQUAL:${version},grown>:IS_GROWN>)
  target_link_libraries(${version}_headers INTERFACE ${CMAKE_DL_LIBS})

  add_executable(${version}_host host.c)
  target_link_libraries(${version}_host PRIVATE ${version}_headers)
  foreach(delegate IN LISTS delegates)
    add_library(${version}_${delegate} MODULE ${delegate})
    target_link_libraries(${version}_${delegate} PRIVATE ${version}_headers)
  endforeach()
endforeach()

foreach(library IN LISTS versions)
  add_executable(scopes.on_${library}_library scopes.cpp)
  target_link_libraries(scopes.on_${library}_library PRIVATE grown_headers)
  target_compile_definitions(scopes.on_${library}_library PRIVATE
    LIBRARY="${${library}_library}" LIBRARY_IS_GROWN=$<STREQUAL:${library},grown>)
  add_test(NAME versions.scopes.on_${library}_library COMMAND scopes.on_${library}_library)

  foreach(version IN LISTS versions)
    # The appended call is recorded only if the delegate makes it and the context's library has it.
    set(is_appended $<STREQUAL:${library}-${version},grown-grown>)
    foreach(host IN LISTS versions)
      foreach(delegate IN LISTS delegates)
        add_test(NAME versions.${version}_${delegate}.in_${host}_host.on_${library}_library
          COMMAND ${host}_host "${${library}_library}" $<TARGET_FILE:${version}_${delegate}> ${is_appended})
      endforeach()
    endforeach()

    set(linked_host ${version}_linked_host.on_${library}_library)
    add_executable(${linked_host} linked_host.cpp)
    target_link_libraries(${linked_host} PRIVATE ${version}_headers "${${library}_library}")
    add_test(NAME versions.${linked_host} COMMAND ${linked_host})
  endforeach()
endforeach()
