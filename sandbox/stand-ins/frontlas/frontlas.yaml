control_plane:
  listen: { network: tcp, addr: "0.0.0.0:40011" }
frontier_plane:
  listen: { network: tcp, addr: "0.0.0.0:40012" }
