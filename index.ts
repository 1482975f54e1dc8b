import { importThroughCache } from "./lib/compile-cache.ts";

const { Cluster, FaceCrds, FaceInstallation, loadOtherSystems, loadStackConfig } = await importThroughCache(
  () => import("./components/index.ts"),
);

// Pulumi takes a stack trace of each promise, and maps it to the sources. Node runs these as they are, so skip that.
Reflect.deleteProperty(Error, "prepareStackTrace");

const config = await loadStackConfig();
const installOthers = await loadOtherSystems(config);

const cluster = new Cluster("cluster", config.cluster);
const crds = config.face && config.crds ? new FaceCrds("crds", { cluster }) : undefined;
const face = config.face && new FaceInstallation("face", { ...config.face, cluster, crds });

export default {
  release: config.images,
  ...(face && { tenant: config.face?.tenant, ...face.outputs }),
  ...installOthers(cluster),
};
