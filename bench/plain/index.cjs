const k8s = require("@pulumi/kubernetes");

const provider = new k8s.Provider("cluster", { context: "face-sandbox" });
new k8s.core.v1.ConfigMap("plain", { metadata: { namespace: "default" }, data: { key: "value" } }, { provider });
