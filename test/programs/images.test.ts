import { after, before, beforeEach, describe, it } from "mocha";
import assert from "node:assert/strict";
import { once } from "node:events";
import * as fs from "node:fs";
import { createServer, request } from "node:https";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { findUnsigned } from "../../components/core/signatures.ts";
import { createCa, issueLeaf } from "../../lib/pki/certificates.ts";
import { verifySignatures } from "../../lib/registry.ts";
import { INHERITED_VARIABLE } from "../../model/plan/judge.ts";
import { acceptedDigestsOf, isRecordObject } from "../../model/plan/record.ts";
import { JOURNAL_ANNOTATION } from "../../model/stack/journal.ts";
import { planStack } from "../../model/stack/stack.ts";
import { FACECTL } from "../../sandbox/project.ts";
import { command, fails, succeeds } from "../support/command.ts";
import { imageTools, startLocalRegistry } from "../support/registries.ts";
import { configOf } from "../support/stacks.ts";

describe("images, in real registries with a login and a private CA", () => {
  const folder = fs.mkdtempSync(join(tmpdir(), "face-images-"));
  const project = join(folder, "project");
  const digests: Record<string, string> = {};
  const keys: Record<string, string> = {};
  let source, mirror, front, tools, vendor: string;
  let asked: string[] = [];
  let isLimited: (url: string) => boolean;

  const put = (file: string, text: string) => fs.writeFileSync(join(project, file), text);
  const textOf = (file: string) => fs.readFileSync(join(project, file), "utf8");
  const files = () => fs.readdirSync(project).map(textOf);
  const images = (args: string, env = {}) =>
    command(process.execPath, [FACECTL, "images", ...args.split(" ")], { cwd: project, env: { ...tools.env, ...env } });
  const addStack = (name: string, ...lines: string[]) =>
    put(
      `Pulumi.${name}.yaml`,
      `config:\n${["extends: [shared.yaml]", `namespace: ${name}`, ...lines].map((line) => `  face:${line}\n`).join("")}`,
    );
  const mirroredTo = (place: string) => `pods: { registryMirror: { "${vendor}": "${mirror.host}/${place}" } }`;

  async function withEnv<T>(env: object, body: () => Promise<T>) {
    const saved = process.env;
    process.env = { ...saved, ...tools.env, ...env };
    return body().finally(() => (process.env = saved));
  }

  /** A stand-in for what a public registry adds to this one: a limit on requests, and a tag list in pages of two. */
  function startFront(tls, ca: string) {
    return createServer(tls, async (incoming, response) => {
      const { url = "", method, headers } = incoming;
      asked.push(`${method} ${url}`);
      const limit = JSON.stringify({ errors: [{ code: "TOOMANYREQUESTS", message: "too many requests" }] });
      if (isLimited(url)) return response.writeHead(429).end(limit);
      const forwarded = request({ host: "localhost", family: 4, port: source.port, path: url, method, headers, ca });
      const [answer] = await once(incoming.pipe(forwarded), "response");
      const { pathname, searchParams } = new URL(url, "https://front.test");
      if (!pathname.endsWith("/tags/list") || answer.statusCode !== 200)
        return answer.pipe(response.writeHead(answer.statusCode, answer.headers));
      const { name, tags } = JSON.parse((await answer.toArray()).join(""));
      const rest = tags.sort().filter((tag) => tag > (searchParams.get("last") ?? ""));
      const link = rest.length > 2 ? { link: `<${pathname}?n=2&last=${rest[1]}>; rel="next"` } : {};
      response.writeHead(200, link).end(JSON.stringify({ name, tags: rest.slice(0, 2) }));
    }).listen(0, "127.0.0.1");
  }

  before(async function () {
    this.timeout(600_000);
    isLimited = () => false;
    const ca = await createCa({ commonName: "corp", days: 1 });
    const tls = await issueLeaf(ca, { commonName: "registry", hosts: ["localhost"], days: 1 });
    source = await startLocalRegistry(join(folder, "source"), tls);
    mirror = await startLocalRegistry(join(folder, "mirror"), tls);
    front = startFront(tls, ca.cert);
    await once(front, "listening");
    vendor = `localhost:${front.address().port}`;
    tools = await imageTools(folder, [vendor, mirror.host], ca.cert);
    for (const name of ["ours", "theirs"]) keys[name] = await tools.makeKey(name);

    for (const image of [
      "backend:amd",
      "backend:arm",
      "backend:1.10.0",
      "frontend:1.4.1",
      "node:24",
      "store:4",
      "check:1",
    ])
      digests[image] = await tools.push(`${vendor}/${image}`);
    const platforms = ["amd", "arm"].map((tag) => `--manifest=${vendor}/backend:${tag}`);
    await tools.crane("index", "append", ...platforms, `--tag=${vendor}/backend:1.4.1`);
    digests["backend:1.4.1"] = await tools.crane("digest", `${vendor}/backend:1.4.1`);
    for (const tag of ["1.4.0", "1.4.2", "2.0.0-rc.1"]) await tools.crane("tag", `${vendor}/backend:1.10.0`, tag);
    await tools.sign("ours", pinned("backend:1.4.1"));
    await tools.sign("ours", pinned("backend:arm"));
    await tools.sign("ours", pinned("frontend:1.4.1"), "--new-bundle-format=false");
    await tools.sign("theirs", pinned("node:24"));
  });
  const pinned = (image: string, host = vendor) => `${host}/${image}@${digests[image]}`;

  beforeEach(() => {
    asked = [];
    isLimited = () => false;
    fs.rmSync(project, { recursive: true, force: true });
    fs.mkdirSync(project);
    put("Pulumi.yaml", "name: face\nruntime: nodejs\n");
    const shared = `config:
  face:environment: dev
  face:cluster: { context: here }
  face:tenant: acme
  face:adminEmail: admin@example.com
  face:inferenceUrl: http://models:8080
  face:images:
    backend:   '${vendor}/backend:1.4.1'   # the release
    frontend: ${vendor}/frontend:1.4.1
  face:nodeImage: "${vendor}/node:24"
  face:objectStore: { bundled: true, image: ${vendor}/store:4 }
`;
    put("shared.yaml", shared.replaceAll("\n", "\r\n"));
    addStack("north", `checks:\n    - name: rows\n      image: ${vendor}/check:1`);
    addStack("south");
  });

  after(async () => {
    front?.close().closeAllConnections();
    await Promise.all([source?.stop(), mirror?.stop()]);
    fs.rmSync(folder, { recursive: true });
  });

  describe("pin", () => {
    it("adds the index's digest in the file that sets each tag, asks once for each, and changes no other byte", async () => {
      const expected = files().map((text) =>
        Object.keys(digests).reduce((edited, image) => edited.replace(`${vendor}/${image}`, pinned(image)), text),
      );
      await succeeds(images("pin north south"));
      assert.deepEqual(files(), expected);
      assert.equal(asked.filter((line) => line.includes("/manifests/")).length, 5);
      assert.match((await succeeds(images("pin north"))).output, /pinned already/);
    });

    it("moves only the named stack to another tag", async () => {
      await succeeds(images("pin north backend=1.10.0"));
      const listed = JSON.parse((await succeeds(images("list --json"))).stdout).images;
      assert.deepEqual(
        listed.filter(({ setting }) => setting === "images.backend").map(({ image, file }) => [image, file]),
        [
          [pinned("backend:1.10.0"), "Pulumi.north.yaml"],
          [`${vendor}/backend:1.4.1`, "shared.yaml"],
        ],
      );
    });

    it("writes a default image, and one of the project's file, where each takes effect", async () => {
      put(
        "shared.yaml",
        textOf("shared.yaml")
          .replace(/ {2}face:nodeImage.*\r\n/, "")
          .replace(/, image: \S+/, ""),
      );
      put("Pulumi.yaml", `name: face\nruntime: nodejs\nconfig:\n  face:nodeImage:\n    value: ${vendor}/node:24\n`);
      addStack("south", `pods: { registryMirror: { docker.io: "${mirror.host}/hub" } }`);
      const store = async () =>
        JSON.parse((await images("list south --json")).stdout).images.find(({ setting }) => /^objectS/.test(setting));
      const { image, pulled, file } = await store();
      assert.equal(file, undefined);
      const digest = await tools.push(pulled);
      await succeeds(images("pin south"));
      assert.equal((await store()).image, `${image}@${digest}`);
      assert.ok(textOf("Pulumi.yaml").endsWith(`value: ${pinned("node:24")}\n`));
    });

    it("changes nothing, and names the fix, whatever goes wrong", async () => {
      const before = files();
      await fails(images("pin north backend=9.9"), /backend:9\.9: .*MANIFEST_UNKNOWN/);
      await fails(images("pin north bakend=1.4.2"), /no such image.*images\.backend/);
      await fails(images("pin north backend=a/b:1"), /give only a tag/);
      await fails(images("pin north", { DOCKER_CONFIG: project, HOME: project }), /docker login/);
      await fails(images("pin north", { SSL_CERT_FILE: "/dev/null" }), /SSL_CERT_FILE/);
      await fails(images("pin north", { PATH: "" }), /crane is not on the PATH\. Install it/);
      isLimited = (url) => url.includes("/frontend/");
      await fails(images("pin north"), /frontend:1\.4\.1: .*limits requests/);
      assert.deepEqual(files(), before);

      addStack("south", `pods: { registryMirror: { "${vendor}": "127.0.0.1:9" } }`);
      await fails(images("pin south"), /Check that the registry is up/);
      isLimited = () => false;
      await succeeds(images("pin south --upstream"));
    });
  });

  it("finds newer tags on every page of the list, and a tag that has moved or gone", async () => {
    const digest = digests["store:4"];
    addStack(
      "south",
      `nodeImage: ${vendor}/node:24@${digest}`,
      `objectStore: { image: "${vendor}/store:5@${digest}" }`,
    );
    const { code, output } = await images("outdated south");
    assert.equal(code, 1);
    assert.match(output, /backend:1\.4\.1 +south +newer: 1\.10\.0, 1\.4\.2\n/);
    assert.match(output, /frontend:1\.4\.1 +south +no newer tag/);
    assert.match(output, RegExp(`node:24@.* its tag has moved to ${digests["node:24"]!.slice(0, 19)}`));
    assert.match(output, /store:5@.* its tag is gone/);
    assert.ok(asked.some((line) => line.includes("last=")));

    isLimited = (url) => url.includes("/backend/");
    assert.equal((await fails(images("outdated south"), /backend:1\.4\.1 +south +not checked: [^]*limits/)).code, 2);
  });

  describe("the gate signed", () => {
    const configWith = (backend: string, signatures = { [vendor]: { key: keys.ours } }) =>
      configOf("dev", { images: { backend, frontend: pinned("frontend:1.4.1") }, signatures });
    const faultsOf = (config, record?: object, env = {}) => withEnv(env, () => findUnsigned(config, { record }));

    it("passes both of cosign's formats, with no route to the internet", async () => {
      assert.deepEqual(await faultsOf(configWith(pinned("backend:1.4.1"))), []);
    });

    it("refuses no signature, another key, a tag, and whatever it could not verify", async () => {
      const faultOf = async (image: string, env = {}) => (await faultsOf(configWith(image), undefined, env)).join();
      assert.match(await faultOf(pinned("backend:1.10.0")), /^\[signed\] .*has no signature/);
      assert.match(await faultOf(pinned("node:24")), /not signed by the signer/);
      assert.match(await faultOf(`${vendor}/backend:1.4.1`), /is a tag, which could move/);
      // The tag has a signed image, but the digest is what runs.
      assert.match(await faultOf(`${vendor}/backend:1.4.1@${digests["backend:1.10.0"]}`), /has no signature/);
      assert.match(await faultOf(pinned("backend:1.4.1"), { PATH: "" }), /cosign is not on the PATH/);
      isLimited = (url) => url.includes("/backend/");
      assert.match(await faultOf(pinned("backend:1.4.1")), /could not be verified: .*limits requests/);
    });

    it("asks no registry about a digest that it has passed, or in a rollback about a verified release", async () => {
      const config = configWith(pinned("backend:1.4.1"));
      const plan = planStack(config);
      const { object } = plan.declared.find(({ object }) => isRecordObject(object))!;
      const earlier = configWith(pinned("backend:1.10.0"));
      const entry = { at: "2026-01-01T00:00:00Z", by: "a", action: "up", release: earlier.images, outcome: "verified" };
      const record = {
        metadata: { annotations: { [JOURNAL_ANNOTATION]: JSON.stringify([entry]) } },
        data: { ...object.data!, acceptedDigests: acceptedDigestsOf(plan, undefined) },
      };
      assert.deepEqual(await faultsOf(config, record), []);
      assert.deepEqual(await faultsOf(earlier, record, { [INHERITED_VARIABLE]: "[]" }), []);
      assert.deepEqual(asked, []);
      assert.match((await faultsOf(earlier, record)).join(), /has no signature/);
    });

    it("gives a stand-in for cosign a keyless identity that only its stars leave open", async () => {
      fs.writeFileSync(join(project, "cosign"), '#!/bin/sh\necho "$@" > "$0.args"\n', { mode: 0o755 });
      const signer = { identity: "https://ci.example.com/a+b.yml@refs/tags/*", issuer: "https://id.example.com" };
      await withEnv({ PATH: project }, () => verifySignatures([{ image: pinned("node:24"), signer }]));
      assert.equal(
        textOf("cosign.args"),
        String.raw`verify --certificate-identity-regexp=^https://ci\.example\.com/a\+b\.yml@refs/tags/.*$ ` +
          `--certificate-oidc-issuer=https://id.example.com ${pinned("node:24")}\n`,
      );
    });
  });

  describe("mirror", () => {
    const faultsIn = (place: string, key: string, ...names: string[]) =>
      withEnv({}, () =>
        verifySignatures(names.map((name) => ({ image: pinned(name, `${mirror.host}/${place}`), signer: { key } }))),
      );

    async function assertWhole(place: string) {
      for (const image of ["backend:1.4.1", "frontend:1.4.1", "node:24", "store:4"])
        assert.equal(await tools.crane("digest", `${mirror.host}/${place}/${image}`), digests[image]);
      await tools.crane("manifest", pinned("backend:amd", `${mirror.host}/${place}`));
      assert.deepEqual(await faultsIn(place, keys.ours!, "backend:1.4.1", "backend:arm", "frontend:1.4.1"), []);
    }

    it("goes on after a failure, and then skips what is there", async () => {
      await fails(images("mirror south"), /Set face:pods\.registryMirror/);
      addStack("south", mirroredTo("direct"));
      isLimited = (url) => url.includes("/frontend/");
      await fails(images("mirror south"), /failed: .*limits requests/, /1 of 4 images were not copied/);
      isLimited = () => false;
      const { output } = await succeeds(images("mirror south"));
      assert.deepEqual([output.match(/copied to/g)?.length, output.match(/already in/g)?.length], [1, 3]);
      await assertWhole("direct");
    });

    it("keeps the signatures that were added in the mirror, and a tag that a pinned image once had", async () => {
      const inMirror = `${mirror.host}/own`;
      addStack("south", mirroredTo("own"), `images: { frontend: "${pinned("frontend:1.4.1")}" }`);
      await succeeds(images("mirror south"));
      await tools.sign("theirs", pinned("backend:1.4.1", inMirror));
      await tools.sign("theirs", pinned("frontend:1.4.1", inMirror), "--new-bundle-format=false");
      const later = await tools.push(`${inMirror}/frontend:1.4.1`);
      assert.match((await succeeds(images("mirror south"))).output, /keeps its own sha256-\w+\.sig/);
      assert.deepEqual(await faultsIn("own", keys.theirs!, "backend:1.4.1", "frontend:1.4.1"), []);
      assert.equal(await tools.crane("digest", `${inMirror}/frontend:1.4.1`), later);
    });

    it("carries them in a file, and refuses one that is cut short or lacks an image", async () => {
      const file = join(folder, "release.tar");
      addStack("south", mirroredTo("gap"));
      addStack("north", mirroredTo("gap"), `images: { backend: "${pinned("backend:1.10.0")}" }`);
      isLimited = (url) => url.includes("/frontend/");
      await fails(images(`mirror south --to-file ${file}`));
      assert.ok(!fs.existsSync(file));
      isLimited = (url) => url.includes("/store/blobs/");
      await succeeds(images(`mirror south --to-file ${file}`));
      assert.ok(!fs.existsSync(`${file}.parts`));

      asked = [];
      fs.writeFileSync(`${file}.cut`, fs.readFileSync(file).subarray(0, 9000));
      await fails(images(`mirror south --from-file ${file}.cut`), /Nothing was copied.*copy all of it/);
      await fails(images(`mirror north --from-file ${file}`), /Nothing was copied.*lacks .*backend:1\.10\.0/);
      assert.doesNotMatch(await tools.crane("catalog", mirror.host), /gap/);
      await succeeds(images(`mirror south --from-file ${file}`));
      await assertWhole("gap");
      await succeeds(images("pin south"));
      assert.deepEqual(asked, []);
    });
  });
});
