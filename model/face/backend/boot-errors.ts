/** What `facectl doctor` needs to know of FACE: the servers that it connects to, and its boot errors. */
import type { V1PodSpec } from "@kubernetes/client-node";
import type { BootError, Server } from "../../plan/types.ts";
import { literalOf } from "../../pod/env.ts";
import type { BuildName } from "../build.ts";
import { INFERENCE_URL_VARIABLE, SECRETS } from "../contract.ts";
import { backendEnvOf } from "../database/data-location.ts";

export function serversOf(pod: V1PodSpec): Server[] {
  const env = backendEnvOf(pod);
  const [store, models] = ["OBJECTSTORE_ENDPOINT", INFERENCE_URL_VARIABLE].map((name) => literalOf(env, name));
  return [
    {
      name: "object store",
      setting: "objectStore.endpoint",
      url: store && (store.includes("://") ? store : `http://${store}`),
    },
    { name: "model server", setting: "inferenceUrl", url: models && `${models.replace(/\/$/, "")}/v1/models` },
  ].filter((server): server is Server => Boolean(server.url));
}

const { session, envelope, meshCa } = SECRETS;
const PUT_KEY_BACK = "Put the original back with facectl up --refresh, or from your copy. Never make a new one.";
const CHECK_STORE = "Check that the store is up, that its buckets exist, and the keys in its Secret.";

const setBuild = (name: BuildName): string =>
  `Set face:build to ${name}, or use an image of the other build. If it is ${name} already, check Secret ${envelope.name}.`;

/** An image finds its envelope key under the name of its own build, unless the stack names the other. */
const OTHER_BUILD: BootError[] = [
  {
    pattern: /KEK unavailable: TIDE_ENVELOPE_KEK\b(?!.*(base64|32 bytes))/,
    cause: "the image is FACE's later build, tide",
    fix: setBuild("tide"),
  },
  {
    pattern: /^cp: .*(litestream|(stat|open) '')/,
    cause: "the image has no Litestream, as is so for FACE's later build, tide",
    fix: setBuild("tide"),
  },
  {
    pattern: /KEK unavailable: CORE_ENVELOPE_KEK\b(?!.*(base64|32 bytes))/,
    cause: "the image is FACE's earlier build, core",
    fix: setBuild("core"),
  },
];

/** The first pattern that matches wins, since FACE wraps a precise error in a general one. */
const ERRORS: [pattern: RegExp, cause: string, fix: string][] = [
  [
    /AUTH_JWT_SECRET unset/,
    "FACE has no session key",
    `Give ${session.key} of Secret ${session.name} a value, and take any entry of that name or a wrong SECRET_BACKEND out of env.`,
  ],
  [
    /mesh identity unavailable/,
    `the mesh CA in Secret ${meshCa.name} is absent, incomplete or expired`,
    "A restart does not help. Run facectl mesh-ca --replace, and deploy.",
  ],
  [
    /unknown embedding format/,
    "FACE does not know the value of EMBEDDING_FORMAT",
    "Set it to qwen3-embedding, nomic-v1.5 or raw.",
  ],
  [/no inference endpoint configured/, "FACE has no address of a model server", "Set face:inferenceUrl."],
  [/KEK.* is not valid base64|KEK must be 32 bytes/, `the key in Secret ${envelope.name} is malformed`, PUT_KEY_BACK],
  [
    /at-rest KEK unavailable|without at-rest encryption|Legacy face\.db:/,
    `FACE did not get the key of Secret ${envelope.name}`,
    PUT_KEY_BACK,
  ],
  [
    /OBJECTSTORE_USE_SSL is set/,
    "FACE refuses the variable OBJECTSTORE_USE_SSL",
    "Take it out of env, and use face:objectStore.tls.",
  ],
  [
    /without credentials/,
    "FACE has the store's address but no keys for it",
    "Supply the store's Secret, and take empty keys out of env.",
  ],
  [
    /in cleartext/,
    "FACE refuses to reach a store outside the cluster without TLS",
    "Set face:objectStore.tls to true.",
  ],
  [
    /object store configured but unavailable|appfs root could not be mounted/,
    "FACE cannot use its object store",
    CHECK_STORE,
  ],
  [/litestream restore failed/, "the database cannot be restored from its replica", CHECK_STORE],
  [
    /Durable metadata store:|state table:/,
    "FACE cannot open its metadata",
    "Check that the envelope key is the one that sealed it, and that the store is up.",
  ],
  [
    /raft orchestrator failed to start/,
    "Raft's state does not open",
    "Make sure that no earlier pod still holds its lock, and that only the control plane has RAFT_NODE_ID.",
  ],
  [
    /must be an absolute path|is not a port number/,
    "the image refuses SQLITE_PATH or PORT",
    "Take that entry out of env.",
  ],
  [
    /RUNNER_ENROLL_TOKEN is empty/,
    "a runner is to enrol, but has no token",
    "Give it RUNNER_ENROLL_TOKEN from a Secret, or take RUNNER_ENROLL_ADDR out of env.",
  ],
  [
    /Failed to init (Config|Identity)Service/,
    "one of FACE's services cannot start",
    "The rest of that line says why. Check the store and the envelope key first.",
  ],
];

export const BOOT_ERRORS: BootError[] = [
  ...OTHER_BUILD.map((error) => ({ ...error, isInStatus: true })),
  ...ERRORS.map(([pattern, cause, fix]) => ({ pattern, cause, fix })),
];
