add_library(cluster STATIC
  allocatable_patcher.cc
  annotations.cc
  api_client.cc
  bind_closer.cc
  booking_front_end.cc
  books.cc
  chosen_claim.cc
  chosen_holder.cc
  credentials.cc
  evictor.cc
  scheduler_liaison.cc
  transport.cc)
target_link_libraries(cluster PUBLIC http kubelet PRIVATE yaml nlohmann_json::nlohmann_json)
