import { Cluster, FaceCrds, FaceInstallation, loadStackConfig } from "./components/index.ts";

const config = await loadStackConfig();
// Loaded only if switched on, and before the cluster, which admits together what is created with no await in between.
const frontier = config.frontier && { args: config.frontier, ...(await import("./components/frontier/index.ts")) };
const runtime = config.tenantRuntime && {
  args: config.tenantRuntime,
  ...(await import("./components/tenant-runtime/index.ts")),
};

const cluster = new Cluster("cluster", config.cluster);
const outputs: Record<string, unknown> = { release: config.images };

if (config.face) {
  const crds = config.crds ? new FaceCrds("crds", { cluster }) : undefined;
  const face = new FaceInstallation("face", { ...config.face, cluster, crds });
  Object.assign(outputs, face.outputs, { tenant: config.face.tenant });
}
if (frontier) {
  const crds = config.crds ? new frontier.FrontierCrds("frontier-crds", { cluster }) : undefined;
  outputs.frontier = new frontier.FrontierInstallation("frontier", { ...frontier.args, cluster, crds }).outputs;
}
if (runtime) outputs.tenantRuntime = new runtime.TenantRuntime("tenant-runtime", { ...runtime.args, cluster }).outputs;

export default outputs;
