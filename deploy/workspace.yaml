load_from:
  - grpc_server:
      location_name: treespec
      host: {env: TREESPEC_CODE_HOST}
      port: {env: TREESPEC_CODE_PORT}
