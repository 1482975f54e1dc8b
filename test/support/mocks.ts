/** Components under Pulumi's mocks, with no cluster. */
import { afterEach, beforeEach } from "mocha";
import * as pulumi from "@pulumi/pulumi";
import { Cluster, FaceCrds, FaceInstallation } from "../../components/index.ts";
import { configOf } from "./stacks.ts";

/** Previews the component that `create` makes with its options, and gives what was registered, by `Kind/name`. */
export async function previewWithMocks(
  stack: string,
  create: (opts: pulumi.ComponentResourceOptions) => pulumi.Resource,
) {
  const registered = new Map();
  const options = new Map();
  const mocks = {
    call: () => ({}),
    newResource({ type, name, inputs }) {
      registered.set(`${type.split(":").at(-1)}/${name.split("/").at(-1)}`, {
        name,
        inputs,
        ...options.get(`${type} ${name}`),
      });
      return {
        id: name,
        state: {
          ...inputs,
          hex: "00",
          base64: "key",
          result: "password",
          output: name.endsWith("/salt") ? "00" : inputs.input,
        },
      };
    },
  };
  await pulumi.runtime.setMocks(mocks, "face", stack, true);
  const remember = ({ type, name, resource, opts }) => void options.set(`${type} ${name}`, { resource, opts });
  const last = create({ transformations: [remember] });
  // What depends on a component is registered after all of its children, and fails if it does.
  await pulumi.isSecret(new pulumi.ComponentResource("test:index:End", "end", {}, { dependsOn: last }).urn);
  registered.delete("End/end");
  return registered;
}

/** The same for FACE, from a shipped stack. */
export function previewFace(stack: string, settings = {}, args = {}) {
  const config = Object.fromEntries(
    Object.entries(configOf(stack, settings)).filter(([key]) => !["givenSecrets", "systems", "ownRules"].includes(key)),
  );
  return previewWithMocks(stack, (opts) => {
    const cluster = new Cluster("cluster", config.cluster, opts);
    return new FaceInstallation(
      "face",
      { ...config, cluster, crds: new FaceCrds("crds", { cluster }, opts), ...args },
      opts,
    );
  });
}

/** Leaves out what the components may add: Pulumi's own annotations, revisions, dates and secret values. */
export function asDeclared(object) {
  const stored = JSON.parse(JSON.stringify(object), (key, value) => {
    if (key !== "annotations") return key === "revision" || key === "since" ? undefined : value;
    const kept = Object.entries(value).filter(
      ([name]) =>
        !/^pulumi\.com\/|^runink\.org\/(state|applied|applied-sidecars|secrets|bound-role|key-generation)$/.test(name),
    );
    return kept.length > 0 ? Object.fromEntries(kept) : undefined;
  });
  if (stored.kind === "Secret") stored.data = Object.keys(stored.data.value ?? stored.data);
  delete stored.status;
  return stored;
}

/** Call it in a `describe`. */
export function withoutCluster() {
  const { PATH } = process.env;
  const { error, warn } = console;
  // With no engine the SDK prints its warnings, and with no kubectl there is no cluster to find.
  beforeEach(() => {
    Object.assign(process.env, { PATH: "" });
    Object.assign(console, { error: () => {}, warn: () => {} });
  });
  afterEach(() => {
    Object.assign(process.env, { PATH });
    Object.assign(console, { error, warn });
  });
}
