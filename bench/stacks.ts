/** `facectl check` and `status` over many stacks, as installed. */
import { rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { parseAllDocuments, stringify } from "yaml";
import type { Manifest } from "../model/kube/manifest.ts";
import { buildSecretOutline } from "../model/kube/objects.ts";
import { run } from "../sandbox/tools/programs.mjs";
import { measureCommand } from "./measure.ts";
import type { Contest, Row, Sample } from "./row.ts";
import { devStack, installInto, makeFolder, BenchEnvironment } from "./environment.ts";

/** Gives the path of facectl, and the names of the stacks. */
export async function writeFleet(
  folder: string,
  count: number,
  shared: Record<string, unknown> = {},
): Promise<[string, string[]]> {
  const facectl = await installInto(folder);
  for (const name of ["dev", "staging", "prod"]) rmSync(join(folder, `Pulumi.${name}.yaml`));
  writeFileSync(join(folder, "shared.yaml"), devStack({ crds: false, ...shared }));
  const names = Array.from({ length: count }, (_entry, index) => `customer-${index}`);
  for (const name of names) {
    const config = { "face:extends": ["shared.yaml"], "face:namespace": name, "face:tenant": name };
    writeFileSync(join(folder, `Pulumi.${name}.yaml`), stringify({ config }));
  }
  return [facectl, names];
}

async function checks(...counts: [ours: number, baseline: number]): Promise<Contest> {
  const folders = counts.map(makeFolder);
  const sides: (() => Promise<Sample>)[] = [];
  for (const [index, cwd] of folders.entries()) {
    const [facectl] = await writeFleet(cwd, counts[index] ?? 0);
    sides.push(() => measureCommand([process.execPath, facectl, "check"], { cwd }));
  }
  const [ours, baseline] = sides as [Contest["ours"], Contest["ours"]];
  return { ours, baseline, close: () => folders.forEach((folder) => rmSync(folder, { recursive: true })) };
}

export const checkHundredRow: Row = {
  id: "check-100",
  work: "`facectl check` of 100 stacks, and of three",
  unit: "ms",
  goal: { atMost: 3 },
  rounds: 11,
  open: () => checks(100, 3),
};

export const checkThousandRow: Row = {
  id: "check-1000",
  work: "`facectl check` of 1,000 stacks, and of 100",
  unit: "ms",
  goal: { atMost: 10 },
  rounds: 5,
  open: () => checks(1000, 100),
};

const KINDS =
  "deployments,replicasets,pods,services,serviceaccounts,roles,rolebindings,leases,pvc,controlplanes,faceinstances";

export const statusRow: Row = {
  id: "status-100",
  work: "`facectl status` of 100 stacks",
  unit: "ms",
  goal: { underMs: 5000 },
  rounds: 3,
  async open() {
    const environment = await BenchEnvironment.open();
    const cwd = join(environment.folder, "project");
    const { env } = environment;
    const stopped = { suspended: true, sleeve: { replicas: 0 }, objectStore: { endpoint: "" } };
    const [facectl, names] = await writeFleet(cwd, 100, stopped);
    const firstFile = join(cwd, "Pulumi.first.yaml");
    writeFileSync(firstFile, devStack({ namespace: "the-stack", tenant: "the-stack", ...stopped }));
    const rendered = await run(process.execPath, [facectl, "render", "first", "--pods"], { cwd });
    rmSync(firstFile);
    const objects = parseAllDocuments(rendered, { version: "1.1" }).map((document) => document.toJS() as Manifest);
    const isCrd = ({ kind }: Manifest): boolean => kind === "CustomResourceDefinition";
    await environment.apply(objects.filter(isCrd));
    await environment.kubectl(["wait", "--for=condition=Established", "crd", "--all"]);
    // One node cannot run a hundred operators, so each stack has every object and no pod.
    const secrets = ["core-mesh-ca", "core-envelope-kek", "face-session", "face-control-plane-admin"];
    const idle = JSON.stringify(
      [
        ...objects.filter((object) => !isCrd(object)),
        ...secrets.map((name) => buildSecretOutline(name, "the-stack", [])),
      ],
      (key, value: unknown) => (key === "replicas" ? 0 : value),
    );
    for (const name of names) await environment.apply(JSON.parse(idle.replaceAll("the-stack", name)) as Manifest[]);
    // It finds that no operator runs, and so exits with 1.
    const status = ["sh", "-c", '"$@" > /dev/null; test $? = 1', "sh", process.execPath, facectl, "status"];
    const list = `for name; do kubectl get ${KINDS} --namespace "$name" --output=json > /dev/null || exit; done`;
    return {
      ours: () => measureCommand(status, { cwd, env }),
      baseline: () => measureCommand(["sh", "-c", list, "sh", ...names], { env }),
      close: () => environment.close(),
    };
  },
};
