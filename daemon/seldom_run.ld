/* The kernel maps at least 64 KiB of a program around each page that runs, so code that never runs
   costs memory where it lies among code that does. This gathers what many daemons never run.
   Templates of the standard library stay out, since all objects share one copy of each.
   A pattern that matches nothing, or code that does run, only costs memory. */
SECTIONS {
  .text.seldom : {
    /* For API access, a configuration file, or a state file to read. */
    *libcluster.a:annotations.*(.text._ZN10accelslice*)
    *libcluster.a:b*(.text._ZN10accelslice*)
    *libcluster.a:chosen_*(.text._ZN10accelslice*)
    *(.text.*YAML* .text.*YamlEntry*)
    *libyaml-cpp.a:*(.text)
    *libprotobuf.a:json_stream_parser.*(.text)
    *libprotobuf.a:proto*writer.*(.text)

    /* For the other commands. */
    *libdoctor.a:*(.text .text._Z*accelslice* .text._Z*toml*)
    *liboperator_api.a:render_text.*(.text._ZN10accelslice*)
    *(.text._ZNK3CLI9Formatter* .text._ZNK3CLI10ConfigBase*)

    /* Compression, TCP listeners, authentication, health checks, retries and statistics. */
    *libz.a:*(.text)
    *libgrpc*.a:channel_trace.*(.text)
    *libgrpc*.a:channelz*(.text)
    *libgrpc*.a:composite_credentials.*(.text)
    *libgrpc*.a:default_health_check_service.*(.text .text.*grpc*)
    *libgrpc*.a:ev_poll_posix.*(.text)
    *libgrpc*.a:inproc_transport.*(.text)
    *libgrpc*.a:posix_endpoint.*(.text)
    *libgrpc*.a:retry_filter.*(.text)
    *libgrpc*.a:secure_endpoint.*(.text)
    *libgrpc*.a:server_auth_filter.*(.text)
    *libgrpc*.a:subchannel_stream_client.*(.text)
    *libgrpc*.a:tcp_server_*(.text)
    *libgrpc*.a:tcp_socket_utils.*(.text)

    /* The text format, and the wire format and maps by reflection. */
    *(.text.*protobuf*MapKey*)
    *libprotobuf.a:reflection_ops.*(.text)
    *libprotobuf.a:text_format.*(.text .text.*protobuf*)
    *libprotobuf.a:wire_format.*(.text .text.*protobuf*)

    /* Debugging aids, a kind of Cord that is not in use, and formats that the log lacks. */
    *(.text._ZN3fmt*appender* .text._ZN3fmt*float* .text._ZN3fmt*dragon* .text._ZN3fmt*bigint*)
    *(.text._ZN6spdlog*scoped_padder*)
    *libabsl_str_format*.a:float_conversion.*(.text)
    *libabsl_cord*.a:cord_rep_ring.*(.text)
    *libabsl_demangle*.a:*(.text)
    *libabsl_graphcycles*.a:*(.text)
    *libabsl_symbolize.a:*(.text)
  }
} INSERT BEFORE .text;
