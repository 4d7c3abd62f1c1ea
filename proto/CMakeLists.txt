find_program(PROTOC protoc REQUIRED)
find_program(GRPC_CPP_PLUGIN grpc_cpp_plugin REQUIRED)

# Defines the library <name>_proto, and with GRPC also <name>_grpc. Headers are "proto/<name>.pb.h"
# and "proto/<name>.grpc.pb.h".
function(add_proto name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "GRPC" "" "IMPORTS")
  set(root ${PROJECT_BINARY_DIR}/generated)
  set(stem ${root}/proto/${name})
  set(outputs ${stem}.pb.cc ${stem}.pb.h)
  set(options --cpp_out=${root})
  if(arg_GRPC)
    list(APPEND outputs ${stem}.grpc.pb.cc ${stem}.grpc.pb.h)
    list(APPEND options --grpc_out=${root} --plugin=protoc-gen-grpc=${GRPC_CPP_PLUGIN})
    add_library(${name}_grpc STATIC ${stem}.grpc.pb.cc)
    target_link_libraries(${name}_grpc PUBLIC ${name}_proto grpc)
  endif()
  file(MAKE_DIRECTORY ${root})
  add_custom_command(OUTPUT ${outputs} DEPENDS ${name}.proto
    COMMAND ${PROTOC} -I${PROJECT_SOURCE_DIR} ${options} proto/${name}.proto)
  add_library(${name}_proto STATIC ${stem}.pb.cc)
  target_include_directories(${name}_proto SYSTEM PUBLIC ${root})
  target_link_libraries(${name}_proto PUBLIC ${arg_IMPORTS} protobuf)
endfunction()

add_proto(device_plugin GRPC)
add_proto(pod_resources GRPC)
add_proto(status)
add_proto(hal)
add_proto(state IMPORTS hal_proto)
add_proto(worker IMPORTS hal_proto)

add_library(hal_codec STATIC hal_codec.cc)
target_link_libraries(hal_codec PUBLIC hal hal_proto)
