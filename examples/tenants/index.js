// Several tenants in one stack. Each gets a namespace, an object store and keys of its own.
const pulumi = require("@pulumi/pulumi");
const { Cluster, FaceCrds, FaceInstallation } = require("face-infra");

const config = new pulumi.Config();
const cluster = new Cluster("cluster", { context: config.require("context") });
const crds = new FaceCrds("crds", { cluster });

// Any keys of a stack file, without "face:".
const shared = config.requireObject("shared");

exports.urls = {};
for (const tenant of config.requireObject("tenants")) {
  const face = new FaceInstallation(tenant, {
    ...shared,
    cluster,
    crds,
    tenant,
    namespace: `${pulumi.getStack()}-${tenant}`,
    // A CA that tenants shared would let one's pods into another's mesh.
    meshCaCert: config.requireSecret(`${tenant}MeshCaCert`),
    meshCaKey: config.requireSecret(`${tenant}MeshCaKey`),
  });
  exports.urls[tenant] = face.url;
}
