// Only compiled: the headers as C++11 without exceptions or RTTI, each included twice.
#include <opmeter/opmeter.hpp>

#include "headers.c"

#include <opmeter/opmeter.hpp>
