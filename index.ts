import { Cluster, FaceCrds, FaceInstallation, loadStackConfig } from "./components/index.ts";

const config = loadStackConfig();

const cluster = new Cluster("cluster", config.cluster);
const crds = config.crds ? new FaceCrds("crds", { cluster }) : undefined;
const face = new FaceInstallation("face", { ...config, cluster, crds });

export const { namespace, url, controlPlaneEndpoint, runnerEndpoints, adminSecret } = face;
export const { tenant, images: release } = config;
