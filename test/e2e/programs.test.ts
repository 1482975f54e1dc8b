import { after, afterEach, before, describe, it } from "mocha";
import assert from "node:assert/strict";
import { readFileSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { CHECKOUT } from "../../sandbox/project.ts";
import { fails, succeeds } from "../support/command.ts";
import { Namespace } from "./harness/namespace.ts";
import { IDLE, PACK, Stack } from "./harness/stack.ts";

describe("a program of the user's own, with two installations", () => {
  const stack = new Stack("own");
  const second = Object.assign(new Namespace(""), { name: `${stack.name}-b` });
  const versions = () => Promise.all([stack, second].map((space) => space.versions("secrets,cp,services")));
  const as = (SHAPE: string) => Object.assign(stack, { env: { SHAPE } });
  let deployed;

  before(async () => {
    await stack.init(IDLE, { main: join(CHECKOUT, "test/fixtures/shapes.ts") });
    await stack.setStoreKeys();
    await succeeds(stack.up());
    deployed = await versions();
  });
  afterEach(() => as("plain"));
  after(() => Promise.all([stack.remove(), second.remove()]));

  for (const shape of ["stalled image", "stalled secret", "stalled await"]) {
    it(`fails, and deletes nothing, if it cannot finish: ${shape}`, async () => {
      await fails(as(shape).up(), /still waiting, so nothing was deleted/);
      assert.deepEqual(await versions(), deployed);
    });
  }

  for (const shape of ["options", "wrapped", "renamed", "outputs of the first"]) {
    it(`changes nothing when it is put another way: ${shape}`, async () => {
      const { steps } = JSON.parse((await succeeds(as(shape).pulumi("preview", "--json"))).stdout);
      assert.deepEqual(
        steps.flatMap(({ op, urn }) => (op === "same" || urn.endsWith("Wrapper::own") ? [] : `${op} ${urn}`)),
        [],
      );
    });
  }

  it("passes protect and transforms on to the parts", async () => {
    const { steps } = JSON.parse((await succeeds(as("decorated").pulumi("preview", "--json", "--show-sames"))).stdout);
    const services = steps.filter(({ urn }) => /:Service::.*face-frontend$/.test(urn)).map(({ newState }) => newState);
    assert.deepEqual(
      services
        .map(({ urn, protect = false, inputs }) => [
          /(\w+)\/face-frontend$/.exec(urn)![1],
          protect,
          inputs.metadata.labels.team,
        ])
        .sort(),
      [
        ["first", false, undefined],
        ["second", true, "data"],
      ],
    );
  });

  it("holds back every installation when one is refused", async () => {
    await fails(as("one refused").up(), /nothing was changed:\s+- \[tenants-match\]/);
    assert.deepEqual(await versions(), deployed);
    await fails(as("a later one refused").up(), /Refused, and second is as it was:\s+- \[tenants-match\]/);
  });

  it("checks its arguments like the stack config", () =>
    fails(as("misspelt").up(), /face:runners\.etl\.computeUnit: there is no such key/));

  it("previews under the pack with the listed fields unknown, and refuses any other by its key @long", async () => {
    const { output } = await succeeds(as("unknown text").preview("--diff"));
    assert.match(output, /image *: "face.test\/face-backend-stand-in:1" => \[unknown\]/);
    assert.doesNotMatch(output, /not-yet-known|\[mandatory\]/);
    await fails(
      as("other unknowns").pulumi("preview"),
      /face:tenant: it is not known yet/,
      /face:adminEmail: it is a secret/,
    );
  });

  it("updates only what --target names, and goes on with the rest under --continue-on-error @long", async () => {
    const emails = () =>
      Promise.all([stack, second].map(async (space) => (await space.secret("face-control-plane-admin"))!.email));
    await succeeds(as("changed").up("--target", "**Secret::second/face-control-plane-admin"));
    assert.deepEqual(await emails(), ["admin@face.invalid", "other@example.com"]);
    await fails(as("a failed source").up("--continue-on-error"), /No Name/);
    assert.deepEqual(await emails(), ["other@example.com", "other@example.com"]);
    await succeeds(as("plain").up());
    deployed = await versions();
  });

  it("changes nothing after the stack is renamed", async () => {
    await succeeds(stack.pulumi("stack", "rename", "renamed-" + stack.name));
    const renamed = (...args: string[]) => stack.run("pulumi", ...args, "--stack", "renamed-" + stack.name);
    await succeeds(renamed("up", "--yes", "--skip-preview", "--expect-no-changes"));
    await succeeds(renamed("stack", "rename", stack.name));
  });

  it("refuses to move an installation to another namespace", () =>
    stack.with({ namespace: `${stack.name}-moved` }, async () => {
      await fails(stack.up(), RegExp(`list Namespace/${stack.name}(-b)? under face:abandon`));
      assert.equal(await stack.get(`namespace/${stack.name}-moved`), undefined);
    }));

  it("removes an installation only when the stack gives up its namespace", async () => {
    const refused = RegExp(`list Namespace/${second.name} under face:abandon`);
    await fails(as("only the first").pulumi("preview"), refused);
    await fails(stack.up(), refused);
    assert.deepEqual(await versions(), deployed);

    stack.set({ abandon: [`Namespace/${second.name}`, "FaceInstance/gone"] });
    assert.match((await succeeds(stack.up())).output, /gives up nothing of FaceInstance\/gone\. Remove/);
    assert.deepEqual(await second.list("secrets"), []);
  });
});

describe("the manual's programs @long", () => {
  const stack = new Stack("manual");
  after(() => stack.remove());

  it("install FACE on a cluster that the program makes, with a Secret that it makes, in one update", async () => {
    const manual = readFileSync(join(CHECKOUT, "docs/package.md"), "utf8");
    const example = (heading: string) => RegExp(`### ${heading}\\n[^]*?\`\`\`ts\\n([^]*?)\`\`\``).exec(manual)![1];
    // Stands in for a cloud's cluster: its kubeconfig is a secret, and is unknown until the update.
    const program = `import { readFileSync } from "node:fs";
      import * as k8s from "@pulumi/kubernetes";
      import * as random from "@pulumi/random";
      import { Cluster, FaceCrds, FaceInstallation, loadStackConfig } from "${CHECKOUT}/components/index.ts";
      const settings = (await loadStackConfig()).face;
      const password = new random.RandomPassword("password", { length: 20 }).result;
      const cloud = { kubeconfig: password.apply(() => readFileSync("${stack.cluster().kubeconfig}", "utf8")) };
      ${example("A cluster that the program creates")}
      ${example("A Secret that the program creates")}`;
    symlinkSync(join(CHECKOUT, "node_modules"), join(stack.directory, "node_modules"));
    writeFileSync(join(stack.directory, "package.json"), '{ "type": "module" }');
    writeFileSync(join(stack.directory, "index.mjs"), program);
    await stack.init(IDLE, { main: join(stack.directory, "index.mjs") });
    await stack.setStoreKeys();

    stack.env = { KUBECONFIG: join(stack.directory, "none") };
    assert.match(
      (await succeeds(stack.pulumi("up", "--yes", ...PACK))).output,
      /kubeconfig, context or id is not known yet/,
    );
    const { env } = (await stack.get("cp/face-control-plane")).spec;
    assert.deepEqual(env.at(-1).valueFrom.secretKeyRef, { name: "warehouse", key: "password" });
    assert.equal((await stack.secret("warehouse"))!.password!.length, 20);
    assert.doesNotMatch(JSON.stringify(await stack.state()), /certificate-authority-data/);
  });
});
