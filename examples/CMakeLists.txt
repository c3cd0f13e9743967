# A project of its own, which uses an installed blazarr.
cmake_minimum_required(VERSION 3.25)
project(quickstart LANGUAGES CXX)

find_package(blazarr 0.1 REQUIRED)

add_executable(quickstart quickstart.cpp)
target_link_libraries(quickstart PRIVATE blazarr::blazarr)
