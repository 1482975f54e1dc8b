import { FRONTIER_TAGS } from "./frontier.ts";
import { TENANT_RUNTIME_TAGS } from "./tenant-runtime.ts";

/** The sandbox's images. They are built locally, and named under `.test` so that none passes for a public one. */
export const IMAGE_TAGS = {
  backend: "face.test/face-backend-stand-in:1",
  /** Another digest, which reports version 2. */
  backendNext: "face.test/face-backend-stand-in:2",
  /** Prints a cause and exits 1 at `serve`. */
  backendCrashing: "face.test/face-backend-stand-in:crash",
  /** Migrates its database and its buckets at boot, after which the releases before it cannot boot. */
  backendMigrating: "face.test/face-backend-stand-in:3",
  /** FACE's later build, with no Litestream. */
  backendTide: "face.test/face-backend-stand-in:tide",
  frontend: "face.test/face-frontend-stand-in:1",
  frontendNext: "face.test/face-frontend-stand-in:2",
  node: "face.test/node:24",
  objectStore: "face.test/seaweedfs:4.09",
  rclone: "face.test/rclone:1.73.3",
  pause: "face.test/pause:1",
  ...FRONTIER_TAGS,
  ...TENANT_RUNTIME_TAGS,
} as const;

export type ImageName = keyof typeof IMAGE_TAGS;

/** Two full references for each image: `name:tag` and `name@sha256:...`. A pod can use either. */
export type Images = Readonly<Record<ImageName, { readonly tag: string; readonly digest: string }>>;
