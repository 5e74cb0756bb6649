# Zig as the compiler. Its programs run on Debian's musl.
set(CMAKE_SYSTEM_NAME Linux)
set(CMAKE_SYSTEM_PROCESSOR x86_64)
set(CMAKE_C_COMPILER "$ENV{OPMETER_CC}")
set(CMAKE_CXX_COMPILER "$ENV{OPMETER_CXX}")
# GCC would add its own unwinder, which the static library needs.
set(CMAKE_C_STANDARD_LIBRARIES -lunwind)
set(CMAKE_LINK_DEPENDS_USE_LINKER OFF)
set(OPMETER_RUST_TARGET x86_64-unknown-linux-musl CACHE STRING "")
