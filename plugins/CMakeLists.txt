# Shims that have to be compiled against their host. One that cannot be built is left out.
add_subdirectory(llvm)
