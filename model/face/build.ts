/** FACE's two builds. All that differs between them is described here, so that no other code asks which it has. */
import type { V1EnvVar } from "@kubernetes/client-node";
import { PATHS, SECRETS } from "./contract.ts";

export const BUILD_NAMES = ["core", "tide"] as const;
export type BuildName = (typeof BUILD_NAMES)[number];

export interface FaceBuild {
  name: BuildName;
  /** The variables of the envelope keys. The Secret and its keys keep their names, so that there is only ever one. */
  envelope: { key: string; retired: string };
  /** Whether it keeps an SQLite database, which Litestream replicates. */
  hasDatabase: boolean;
  /** The value of `SQLITE_PATH`. A build with no database only puts its uploads beside it. */
  sqlitePath: string;
  /** The build whose database it imports at boot, if it finds one at that path. */
  imports?: {
    from: FaceBuild;
    /** Fragments of its log: of each boot that has reached its data, and of an import that has failed. */
    bootLine: string;
    failureLine: string;
    /** What the import leaves out, in whole sentences. */
    leftOut: string;
  };
  /** Whether every bucket can be given a name, which lets installations share a store. */
  namesBuckets: boolean;
  /** The bucket of documents, if it has one without being told. */
  documentsBucket?: string;
  /** What the vendor's operator sets for this build alone. */
  defaults: Record<string, string>;
  /** The variables that it does not read, each with the one that it reads instead, if any. */
  unread: ReadonlyMap<string, string | undefined>;
}

const RENAMED = [
  "ENVELOPE_KEK",
  "ENVELOPE_KEK_RETIRED",
  "PLATFORM_ADMIN",
  "HEALTH_URL",
  "HEALTH_TOKEN",
  "GITHUB_ORG",
  "ROUTER_BILLING_KEY_FILE",
  "ROUTER_BILLING_KID",
  "ROUTER_IDENTITY_KEY",
];

const CORE: FaceBuild = {
  name: "core",
  envelope: SECRETS.envelope,
  hasDatabase: true,
  sqlitePath: PATHS.database,
  namesBuckets: false,
  defaults: {},
  unread: new Map(),
};

const TIDE: FaceBuild = {
  name: "tide",
  envelope: { key: "TIDE_ENVELOPE_KEK", retired: "TIDE_ENVELOPE_KEK_RETIRED" },
  hasDatabase: false,
  sqlitePath: `${PATHS.data}/unused.db`,
  imports: {
    from: CORE,
    bootLine: "FACE appfs root online",
    failureLine: "Legacy face.db:",
    leftOut:
      "FACE does not carry over the knowledge index, so ingest the documents again. It refuses stored connections that " +
      "it now calls insecure: those in clear text or without verification, Kafka without sasl_ssl, and the types gdrive, " +
      "gcp_bucket, local, pdf, word and network.",
  },
  namesBuckets: true,
  documentsBucket: "face-documents",
  // Without a rate, its fetches call no model.
  defaults: { INFERENCE_DECODE_TOK_S: "1.8", INFERENCE_VISION_DECODE_TOK_S: "1.0" },
  unread: new Map([
    ...RENAMED.map((name) => [`CORE_${name}`, `TIDE_${name}`] as const),
    ...["EMBEDDING_URL", "EMBEDDING_FORMAT", "MODEL_EMBEDDING_DIM"].map((name) => [name, undefined] as const),
    ["TENANT_ID", "FACE_TENANT"],
  ]),
};

export const BUILDS: Record<BuildName, FaceBuild> = { core: CORE, tide: TIDE };
export const DEFAULT_BUILD = CORE;

/** The Secret in which the vendor's operator keeps the envelope key of a `tide` installation. */
export const VENDOR_ENVELOPE_SECRET = { name: "tide-envelope-kek", ...TIDE.envelope };

export function buildNamed(name: string = DEFAULT_BUILD.name): FaceBuild {
  if (!Object.hasOwn(BUILDS, name)) throw new Error(`FACE's build ${name} is not known. Install a later face-infra.`);
  return BUILDS[name as BuildName];
}

/** Reads the build from a backend's variables. Ours come before the user's, who may have set the other's too. */
export function buildOf(env: readonly V1EnvVar[] = []): FaceBuild {
  const builds = env.flatMap(({ name }) => Object.values(BUILDS).filter(({ envelope }) => envelope.key === name));
  return builds[0] ?? DEFAULT_BUILD;
}
