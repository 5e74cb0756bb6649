# Zig as the compiler and the linker, with no SDK.
set(CMAKE_SYSTEM_NAME Darwin)
set(CMAKE_SYSTEM_PROCESSOR $ENV{OPMETER_PROCESSOR})
set(CMAKE_C_COMPILER "$ENV{OPMETER_CC}")
set(CMAKE_INSTALL_NAME_TOOL llvm-install-name-tool-19)
