# The toolchain of the wheels. tools/toolchains.sh names its compiler and libraries.

set(CMAKE_SYSTEM_NAME Linux)
set(CMAKE_SYSTEM_PROCESSOR $ENV{BLAZARR_PROCESSOR})
# Nothing is to be taken from the system that builds.
set(CMAKE_IGNORE_PREFIX_PATH / /usr /usr/local)
