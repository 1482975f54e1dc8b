import assert from "node:assert/strict";
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { parseDocument } from "yaml";
import { IMAGE_TAGS } from "../../../sandbox/images/tags.ts";
import { CHECKOUT, createProject, FACECTL } from "../../../sandbox/project.ts";
import { command, succeeds } from "../../support/command.ts";
import { Namespace, SMALL } from "./namespace.ts";
import { sandbox } from "./sandbox.ts";

export const PACK = ["--policy-pack", "policies"];

/** Settings under which only the operator runs. The store is never dialled, but needs `setStoreKeys`. */
export const IDLE = {
  runners: undefined,
  "controlPlane.replicas": 0,
  "sleeve.replicas": 0,
  "objectStore.endpoint": "no-store:9000",
};

/** A stack on the sandbox: a copy of a shipped stack file in a project folder of its own, with a namespace to match. */
export class Stack extends Namespace {
  readonly directory: string;
  readonly file: string;
  env: NodeJS.ProcessEnv = {};
  facectlPath = FACECTL;
  /** Writing the whole state at each step is much of an update's work, and matters only if the update is cut short. */
  savesEachStep = false;

  constructor(prefix: string, directory = mkdtempSync(join(tmpdir(), "face-e2e-"))) {
    super(prefix);
    this.directory = directory;
    this.file = join(directory, `Pulumi.${this.name}.yaml`);
  }

  /** `settings` are laid over the shipped file; see `set`. */
  async init(
    settings: Record<string, unknown> = {},
    { from = "dev", main = undefined as string | undefined, meshCa = true } = {},
  ) {
    createProject(this.directory, main);
    writeFileSync(this.file, readFileSync(join(CHECKOUT, `Pulumi.${from}.yaml`)));
    const small = from === "dev" && { "controlPlane.resources": SMALL, "runners.etl.resources": SMALL };
    this.set({ namespace: this.name, readyTimeoutSeconds: 150, ...small, ...settings });
    await succeeds(this.run("pulumi", "stack", "init", this.name, "--no-select"));
    if (meshCa) await succeeds(this.facectl("mesh-ca"));
    return this;
  }

  /** Keys are dotted paths under `face:`. Undefined removes one. */
  set(settings: Record<string, unknown>) {
    const document = parseDocument(this.text);
    for (const [key, value] of Object.entries(settings)) {
      const path = ["config", ...`face:${key}`.split(".")];
      if (value !== undefined) document.setIn(path, document.createNode(value, { aliasDuplicateObjects: false }));
      else if (document.hasIn(path)) document.deleteIn(path);
    }
    this.text = document.toString({ lineWidth: 0 });
  }

  get text() {
    return readFileSync(this.file, "utf8");
  }

  set text(text: string) {
    writeFileSync(this.file, text);
  }

  /** Runs `body` with the settings changed, and puts the file back. */
  async with(settings: Record<string, unknown>, body: () => Promise<unknown>) {
    const before = this.text;
    this.set(settings);
    await body().finally(() => (this.text = before));
  }

  run(program: string, ...args: string[]) {
    return command(program, args, {
      cwd: this.directory,
      env: {
        ...sandbox().env,
        KUBECONFIG: this.cluster().kubeconfig,
        XDG_CACHE_HOME: join(this.directory, ".cache"),
        PULUMI_SKIP_CHECKPOINTS: String(!this.savesEachStep),
        ...this.env,
      },
    });
  }

  pulumi(...args: string[]) {
    return this.run("pulumi", ...args, "--stack", this.name, "--non-interactive");
  }

  /** Tables are wide, so that each row is one line. */
  facectl(...args: string[]) {
    const hasTable =
      /^(status|drift|history|backup list|images|config)\b/.test(args.join(" ")) && !args.includes("--json");
    return this.run(process.execPath, this.facectlPath, ...args, ...(hasTable ? ["--wide"] : []), "--stack", this.name);
  }

  up(...flags: string[]) {
    return this.pulumi("up", "--yes", "--skip-preview", ...flags);
  }

  preview(...flags: string[]) {
    return this.pulumi("preview", ...PACK, ...flags);
  }

  setSecret(key: string, value: string) {
    return succeeds(this.pulumi("config", "set", "--secret", `face:${key}`, value));
  }

  async setStoreKeys() {
    for (const key of ["objectStoreAccessKey", "objectStoreSecretKey"]) await this.setSecret(key, "for-no-store");
  }

  async state() {
    return JSON.parse((await succeeds(this.pulumi("stack", "export"))).stdout).deployment;
  }

  /** Asserts that `facectl images list` has exactly the images that pods have run here and in `others`. */
  async assertImagesListed(...others: Namespace[]) {
    // Events outlast the short pods of the trials, the backups, the checks and the doctor.
    const events = (await Promise.all([this, ...others].map((space) => space.list("events")))).flat();
    const run = events.flatMap(({ reason, message }) => (reason === "Pulled" ? message.split('"')[1] : []));
    const { images } = JSON.parse((await succeeds(this.facectl("images", "list", "--json"))).stdout);
    // A test may have a webhook add a sidecar on the pause image.
    assert.deepEqual(
      new Set(run.filter((image) => image !== IMAGE_TAGS.pause)),
      new Set(images.map(({ pulled }) => pulled)),
    );
  }

  /** A fetch through the sleeve, the control plane and a runner. */
  async fetch() {
    return (await this.call("face-frontend", 80, "/api/fetch", { method: "POST" })).json();
  }

  override async remove() {
    await super.remove();
    rmSync(this.directory, { recursive: true, force: true });
  }
}

/** What a staging or prod stack needs to run the stand-ins: digests, claims, and exceptions for being stand-ins. */
export async function strictSettings(environment: "staging" | "prod", stack: Namespace) {
  const { images } = sandbox();
  const resources = [
    "ControlPlane/face-control-plane",
    "FaceInstance/etl",
    "Deployment/face-frontend",
    "Deployment/face-objectd",
  ];
  return {
    environment,
    "cluster.id": (await stack.get("namespace/kube-system")).metadata.uid,
    images: { backend: images.backend.digest, frontend: images.frontend.digest },
    nodeImage: images.node.digest,
    objectStore: { bundled: true, image: images.objectStore.digest },
    envelopeKey: { escrowed: { generation: 1, fingerprint: `sha256:${"0".repeat(32)}` } },
    "controlPlane.storage": { size: "1Gi" },
    networkPolicies: {},
    policyExceptions: resources.map((resource) => ({
      rule: "no-stand-ins",
      resource,
      reason: "The sandbox has only stand-ins",
      owner: "tests",
      expires: new Date(Date.now() + 90 * 86_400_000).toISOString().slice(0, 10),
    })),
  };
}
