servicebound:
  listen: { network: tcp, addr: "0.0.0.0:30011" }
edgebound:
  listen: { network: tcp, addr: "0.0.0.0:30012" }
  edgeid_alloc_when_no_idservice_on: true
