export { FrontierCrds } from "./crds.ts";
export { FrontierInstallation, type FrontierInstallationArgs } from "./installation.ts";
