import { after, beforeEach, describe, it } from "mocha";
import assert from "node:assert/strict";
import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { pathToFileURL } from "node:url";
import { checkStacks } from "../../cli/offline/check.ts";
import { listStackFiles } from "../../cli/project/stacks.ts";
import { CHECKOUT, FACECTL } from "../../sandbox/project.ts";
import { command } from "../support/command.ts";
import { NOW } from "../support/plans.ts";
import { shipped } from "../support/stacks.ts";

const directory = mkdtempSync(join(tmpdir(), "face-slips-"));
const put = (file: string, text: string) => {
  mkdirSync(dirname(join(directory, file)), { recursive: true });
  writeFileSync(join(directory, file), text);
};
const putDev = (...lines: string[]) =>
  put("Pulumi.dev.yaml", shipped("dev") + lines.map((line) => `  ${line}\n`).join(""));
const said = async () =>
  (await checkStacks(directory, [], NOW))
    .flatMap(({ diagnostics }) => diagnostics.map(({ message }) => message))
    .join("\n");
const facectl = (...args: string[]) =>
  command(process.execPath, ["--max-old-space-size=256", FACECTL, ...args], { cwd: directory });

const sized = (resources: string) => `face:controlPlane: { resources: ${resources} }`;
const tolerating = (toleration: string) => `face:sleeve: { tolerations: [${toleration}] }`;
const VAULT = "{ secretStoreRef: { name: vault }, dataFrom: [{ extract: { key: a } }] }";

// prettier-ignore
const SLIPS: [string, RegExp][] = [
  [sized("{ requests: { memory: 512m } }"), /requests\.memory: .*thousandths/],
  [sized("{ requests: { memory: 2048 } }"), /requests\.memory: .*a bare number is bytes/],
  [sized("{ requests: { cpu: 500M } }"), /requests\.cpu: .*too many cores/],
  [sized("{ limits: { memroy: 1Gi } }"), /limits\.memroy: .*Use cpu, memory/],
  [sized("{ requests: { memory: 2Gi }, limits: { memory: 1Gi } }"), /requests more memory than its limit/],
  ["face:controlPlane: { storage: { size: 10 } }", /storage\.size: .*under one mebibyte/],
  ["face:tenantRuntime: { router: { resources: { limits: { cpu: 500M } } } }", /limits\.cpu: .*too many cores/],
  ["face:frontier: { spec: { frontier: { pod: { livenessProbe: { httpget: {} } } } } }", /Did you mean httpGet/],
  [tolerating("{ key: spot, operator: Exist }"), /Did you mean Exists/],
  [tolerating("{ key: spot, efect: NoSchedule }"), /tolerations\[0\]\.efect: .*Did you mean effect/],
  ["face:sleeve: { nodeSelector: { pool=face: a } }", /nodeSelector\["pool=face"\]: the name is not valid/],
  ["face:networkPolicies: { dataSources: [{ too: [] }] }", /dataSources\[0\]\.too: .*Did you mean to/],
  ["face:networkPolicies: { edge: [{ namespaceSelector: { name: edge } }] }", /namespaceSelector\.name: there is no/],
  ["face:networkPolicies: { edge: [{ namespaceSelector: ~ }] }", /edge\[0\]: .*Give it podSelector/],
  ["face:pods: { patches: { face-frontend: { spec: { hostNetwrk: true } } } }", /Did you mean hostNetwork/],
  ["face:pods: { assignedUser: true }", /assignedUser: .*Set face:controlPlane.storage/],
  ["face:pods: { proxy: { url: 'http://ada:hunter2@proxy:3128' } }", /^(?!.*hunter2).*with no password/],
  ["face:namespaceLabels: { pod-security.kubernetes.io/enforce: privileged }", /sets this label itself/],
  ["fase:sleeve: { replicas: 2 }", /^fase:sleeve: .*Write face:sleeve/],
  ["faec:sleeve: { replicas: 2 }", /^faec:sleeve: .*Write face:sleeve/],
  ["face:promotion: { from: dev }", /promotion\.from: it names this stack itself/],
  ["face:promotion: { from: stagin }", /promotion\.from: no stack file is named for stagin/],
  ["face:edge: { host: a.test, certificate: { issuer: acme } }", /edge\.certificate: .*Set tlsSecret/],
  ["face:edge: { host: a.test, gateway: {} }", /edge\.gateway: .*Give either name/],
  [`face:externalSecrets: { core-envelope-kek: ${VAULT} }`, /would replace the key that seals all data/],
  ["face:sso: { issuer: 'https://a.test', clientId: a, allowedEmails: [] }", /allowedEmails: it is empty/],
];

const CORRECT = [
  sized("{ requests: { memory: 1e9, cpu: .5, nvidia.com/gpu: 1 }, limits: { memory: 1Ti, nvidia.com/gpu: 1 } }"),
  tolerating("{ key: spot, value: true, effect: '' }, { operator: Exists }"),
  "face:edge: { host: '*.face.example.com', tlsSecret: tls }",
  "face:networkPolicies: { dataSources: [{ to: [{ ipBlock: { cidr: 10.0.0.0/8 } }], ports: [{ port: 5432 }] }] }",
  "face:pods: { volumes: [{ name: a, configMap: { name: a, defaultMode: 420 } }] }",
  "aws:region: eu-west-1",
  "acme:namespace: other",
];

describe("facectl check", () => {
  beforeEach(() => {
    rmSync(directory, { recursive: true });
    mkdirSync(directory);
  });
  after(() => rmSync(directory, { recursive: true }));

  for (const [line, expected] of SLIPS) {
    it(`names the slip in ${line}`, async () => {
      putDev(line);
      assert.match(await said(), expected);
    });
  }

  it("has nothing to say of what Kubernetes takes, and someone may mean", async () => {
    putDev(...CORRECT);
    assert.equal(await said(), "");
  });

  const list = (count: number, entry: string) => `[${`${entry},`.repeat(count)}]`;
  for (const [what, line, expected] of [
    ["a flat list of 4.8 MB", `face:abandon: ${list(2_400_000, "a")}`, /over 300,000 YAML tokens/],
    ["a key of 2 MB over a list", `? ${"k".repeat(2_000_000)}\n  : ${list(5000, "a")}`, /key is over 1024 characters/],
    ["50,000 bad entries", `face:abandon: ${list(50_000, "a")}`, /51 errors or more; only 50 are shown/],
    ["an object of 2 MB", `face:controlPlane: { env: [{ name: A, value: ${"a".repeat(2_000_000)} }] }`, /over 1 MiB/],
  ] as const) {
    it(`refuses ${what} in a small heap, and briefly`, async function () {
      this.timeout(20_000);
      putDev(line);
      const { code, output } = await facectl("check");
      assert.deepEqual([code, output.length < 10_000], [1, true]);
      assert.match(output, expected);
    });
  }

  it("reads the files that Pulumi reads, from any folder of the project, and no others", async () => {
    put("Pulumi.yml", "name: face\nruntime: nodejs\nstackConfigDir: stacks\n");
    for (const file of ["stacks/Pulumi.dev.yml", "stacks/Pulumi.old.yaml", "Pulumi.stray.yml", "docs/Pulumi.copy.yml"])
      put(file, shipped("dev"));
    assert.deepEqual([...listStackFiles(join(directory, "docs"))], [["dev", "../stacks/Pulumi.dev.yml"]]);
    assert.equal(await said(), "");
    await assert.rejects(checkStacks(directory, ["old"], NOW), /Pulumi does not read .*Pulumi.old.yaml/);
  });

  it("runs the project's own rules, which take exceptions, and passes nothing if they do not load", async function () {
    this.timeout(30_000);
    const check = "*check(plan) { yield { origin: plan.pods[0].origin, what: 'it is ours', fix: 'Mend it.' }; }";
    const rules = (fields: string) =>
      put(
        "policies/rules.ts",
        `import { ALWAYS } from "${pathToFileURL(join(CHECKOUT, "policies/own.ts"))}";
        export default [{ summary: "", levels: ALWAYS, ${check}, ${fields} }];`,
      );
    const outcome = async () => facectl("check").then(({ code, output }) => `${code} ${output}`);
    rules("id: 'ours'");
    putDev();
    assert.match(await outcome(), /^1 .*error \[ours\] Deployment\/face-objectd: it is ours/);
    putDev(
      "face:policyExceptions: [{ rule: ours, resource: Deployment/face-objectd, reason: a, owner: b, expires: 2999-01-01 }]",
    );
    assert.match(await outcome(), /^0 [^]*notice \[ours\] Excepted/);
    rules("id: 'edge-tls'");
    assert.match(await outcome(), /^2 .*another rule has the id edge-tls/);
    rules("id: 'ours', levels: {}");
    assert.match(await outcome(), /^2 .*Give it a level/);
    rules("id: '");
    assert.match(await outcome(), /^2 .*rules.ts cannot be loaded/);
  });
});
