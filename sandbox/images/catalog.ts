import { readFile } from "node:fs/promises";
import { join } from "node:path";
import { bundleProgram } from "../../lib/bundle.ts";
import { ensureNode24 } from "../tools/cache.mjs";
import { ensureLitestream, ensureRclone, type ClusterTools } from "../tools/cluster-tools.ts";
import { run } from "../tools/programs.mjs";
import { ensureArchive, type ImageArchive } from "./archive.ts";
import { buildFrontierImages } from "./frontier.ts";
import type { Image } from "./image.ts";
import { ensureLayer, type Files } from "./layer.ts";
import { PATH, programFiles, STAND_INS } from "./parts.ts";
import { buildTenantRuntimeImages } from "./tenant-runtime.ts";

const USER = 1000;

/** Builds the sandbox's images from the tools and the stand-ins' sources. Unchanged layers come from the cache. */
export async function buildImages(tools: ClusterTools): Promise<ImageArchive> {
  const [shell, node, litestream, weed, rclone, backendApp, sleeveApp] = await Promise.all([
    ensureLayer("shell", await shellFiles(tools.busybox)),
    ensureLayer("node", await programFiles(join(await ensureNode24(), "node"))),
    ensureLayer("litestream", await programFiles(await ensureLitestream())),
    ensureLayer("weed", await programFiles(join(tools.bin, "weed"))),
    ensureLayer("rclone", await programFiles(await ensureRclone())),
    ensureLayer("backend", await backendFiles()),
    ensureLayer("sleeve", await sleeveFiles()),
  ]);
  const backend = (...env: string[]): Image => ({
    layers: [node, shell, litestream, backendApp],
    config: { User: `${USER}:${USER}`, Cmd: ["/app/server", "serve"], WorkingDir: "/app", Env: [PATH, ...env] },
  });
  const frontend = (...env: string[]): Image => ({
    layers: [node, sleeveApp], // no shell, as in the distroless original
    config: { User: "65532:65532", Entrypoint: ["node", "/app/sleeve.mjs"], Env: [PATH, ...env] },
  });
  return ensureArchive({
    backend: backend("STAND_IN_VERSION=1"),
    backendNext: backend("STAND_IN_VERSION=2"),
    backendMigrating: backend("STAND_IN_VERSION=3"),
    backendCrashing: backend("STAND_IN_VERSION=crash"),
    backendTide: { ...backend("STAND_IN_VERSION=tide", "STAND_IN_BUILD=tide"), layers: [node, shell, backendApp] },
    frontend: frontend("STAND_IN_VERSION=1"),
    frontendNext: frontend("STAND_IN_VERSION=2"),
    node: { layers: [node, shell], config: { Cmd: ["node"], Env: [PATH] } },
    objectStore: { layers: [shell, weed], config: { Entrypoint: ["weed"], Env: [PATH] } },
    rclone: { layers: [shell, rclone], config: { Entrypoint: ["rclone"], Env: [PATH] } },
    pause: { layers: [shell], config: { User: "65535:65535", Entrypoint: ["sleep", "2147483647"], Env: [PATH] } },
    ...(await buildFrontierImages({ node, shell })),
    ...(await buildTenantRuntimeImages({ node, shell })),
  });
}

async function shellFiles(busybox: string): Promise<Files> {
  const applets = (await run(busybox, ["--list"])).trim().split("\n");
  return {
    ...(await programFiles(busybox)),
    ...Object.fromEntries(applets.map((applet) => [`/bin/${applet}`, { link: "/usr/local/bin/busybox" }])),
    "/etc/passwd": { text: `root:x:0:0::/:/bin/sh\napp:x:${USER}:${USER}::/tmp:/bin/sh\n` },
    "/etc/group": { text: `root:x:0:\napp:x:${USER}:\n` },
    "/tmp": { folderMode: 0o1777 },
  };
}

async function backendFiles(): Promise<Files> {
  const launcher = '#!/bin/sh\nexec node --disable-warning=ExperimentalWarning /app/server.mjs "$@"\n';
  return {
    "/app/server": { text: launcher, mode: 0o755 },
    "/app/server.mjs": { text: bundleProgram(join(STAND_INS, "backend", "main.ts")) },
    "/app/litestream.yml": { text: await readFile(join(STAND_INS, "backend", "litestream.yml"), "utf8") },
    "/data": { folderMode: 0o755, owner: USER },
  };
}

async function sleeveFiles(): Promise<Files> {
  return {
    "/app/sleeve.mjs": { text: bundleProgram(join(STAND_INS, "sleeve", "main.ts")) },
    "/web/index.html": { text: await readFile(join(STAND_INS, "sleeve", "index.html"), "utf8") },
  };
}
