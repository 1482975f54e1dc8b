import { afterEach, beforeEach, describe, it } from "mocha";
import assert from "node:assert/strict";
import { setTimeout as sleep } from "node:timers/promises";
import * as fc from "fast-check";
import { sendNotices } from "../../cli/cluster/notices.ts";
import { runRollback } from "../../cli/deploy/rollback.ts";
import { runUp } from "../../cli/deploy/up.ts";
import { runWaves } from "../../cli/fleet/waves.ts";
import { messageOfNotice, messageOfWave } from "../../model/face/notify/message.ts";
import { buildPayload } from "../../model/face/notify/payloads.ts";
import { readStackFile } from "../../model/stack/stack-file.ts";
import { notifyOfFailure } from "../../services/backup/notify.ts";
import { BROKEN, imageOf, MemoryStacks } from "../support/memory-stacks.ts";
import { planOf, SEEDED } from "../support/plans.ts";
import { receive, startReceivers, WEBHOOK_KEY } from "../support/receivers.ts";
import { parse, shipped } from "../support/stacks.ts";

const MENTIONS = "<!channel> <@U1> <at>Ada</at> [a](http://b) *c* & @here";
const release = (version: number) => ({ backend: imageOf("backend", version), frontend: imageOf("frontend", 1) });

describe("face:notify", function () {
  this.timeout(30_000);
  let world: MemoryStacks;
  let receivers: Awaited<ReturnType<typeof startReceivers>>;
  beforeEach(async () => {
    world = new MemoryStacks();
    receivers = await startReceivers();
  });
  afterEach(() => world.remove());

  /** `paths` has the path of each service's address. */
  function add(stack: string, paths: Record<string, string>, settings: object = {}) {
    const names = Object.keys(paths);
    const existingSecrets = ["core-mesh-ca", ...names.map((service) => `face-notify-${service}`)];
    world.add(stack, {
      notify: Object.fromEntries(names.map((service) => [service, {}])),
      existingSecrets,
      ...settings,
    });
    const connect = world.session.connect;
    world.session.connect = (config) => {
      for (const [service, path] of Object.entries(paths)) {
        const data = { url: btoa(receivers.url + path), key: btoa(WEBHOOK_KEY) };
        world.put({ kind: "Secret", metadata: { name: `face-notify-${service}`, namespace: stack }, data });
      }
      return connect(config);
    };
  }
  const send = () => sendNotices(world.session, world.session.notices.splice(0));
  const up = async (stack: string, options = {}) => (await sleep(2), runUp(world.session, { stack, ...options }));
  const heard = (path: string) => receivers.received.flatMap((one) => (one.path === path ? [one.message] : []));

  it("tells each service of a deploy, an overridden gate, a failure and a rollback, with the user's text as text", async () => {
    const paths = { slack: "/slack/a", teams: "/teams/a", webhook: "/webhook/a" };
    add("dev", paths);
    await up("dev");
    add("dev", paths, { images: release(BROKEN), promotion: { frozen: "the audit" } });
    await up("dev", { override: ["frozen"], reason: MENTIONS });
    await sleep(2).then(() => runRollback(world.session, { stack: "dev" }));
    await send();

    const titles = ["dev: up: verified", "dev: up: failed", "dev: rollback to 1: verified"];
    for (const path of [paths.slack, paths.teams]) {
      assert.deepEqual(
        heard(path).map(([title]) => title),
        titles,
      );
      assert.ok(heard(path)[1].includes(`Overrode frozen: ${MENTIONS}`));
    }
    assert.deepEqual(
      heard(paths.webhook).map(({ type, subject, data }) => [type, subject, data.ok]),
      [
        ["org.runink.face.deploy", "dev", true],
        ["org.runink.face.deploy", "dev", false],
        ["org.runink.face.rollback", "dev", true],
      ],
    );
  });

  it("tells a receiver only of its events", async () => {
    const notify = { slack: { events: ["override"] } };
    add("dev", { slack: "/slack/a" }, { notify });
    await up("dev");
    add("dev", { slack: "/slack/a" }, { notify, images: release(2), promotion: { frozen: "the audit" } });
    await up("dev", { override: ["frozen"], reason: "urgent" });
    await send();
    assert.deepEqual(
      heard("/slack/a").map((lines) => lines.at(-1)),
      ["Overrode frozen: urgent"],
    );
  });

  it("sends one summary of a wave to each address, with only the stacks that have that address", async () => {
    world.add("dev", { images: release(2) });
    const promotion = { from: "dev", wave: 1 };
    add("a", { slack: "/slack/ours" }, { promotion });
    add("b", { slack: "/slack/ours" }, { promotion });
    add("c", { slack: "/slack/theirs" }, { promotion });
    for (const stack of ["dev", "a", "b", "c"]) await up(stack);
    add("b", { slack: "/slack/ours" }, { promotion: { ...promotion, frozen: "the audit" } });
    world.session.notices.length = 0;
    const options = { apply: true, format: "text", parallel: 1 } as never;
    await runWaves(world.session, "dev", ["a", "b", "c"], options, { onLine() {}, onChange() {} });
    await send();
    const ofStacks = (path: string) => heard(path).map((lines) => lines.filter((line) => !/^(Release|By):/.test(line)));
    assert.deepEqual(ofStacks("/slack/ours"), [
      [
        "Wave 1: 1 of 2 need attention",
        "b: promote from dev: held. frozen: b is frozen: the audit",
        "a: promote from dev: verified.",
      ],
    ]);
    assert.deepEqual(ofStacks("/slack/theirs"), [["Wave 1: done", "c: promote from dev: verified."]]);
  });

  it("loses at most 5 s to receivers that are slow, down or moved, and names no address", async () => {
    add("dev", { slack: "/slack/slow/hunter2", teams: "/teams/down/hunter2", webhook: "/webhook/moved/hunter2" });
    await up("dev");
    await up("dev");
    world.said = [];
    const began = Date.now();
    await send();
    assert.ok(Date.now() - began < 5000);
    assert.deepEqual(world.said.toSorted(), [
      "Warning: face:notify.slack was not told, since it has not answered in time.",
      "Warning: face:notify.teams was not told, since it answered HTTP 503.",
      "Warning: face:notify.webhook was not told, since it answered HTTP 307.",
    ]);
    assert.deepEqual(receivers.received, []);
  });

  it("has a backup's pod report its own failure, with addresses that it can do without", async () => {
    const notify = { slack: {}, teams: { events: ["deploy"] } };
    const { pods } = planOf("prod", { notify, existingSecrets: ["face-notify-slack", "face-notify-teams"] });
    const { pod, secrets } = pods.find(({ object }) => object.kind === "CronJob")!;
    assert.deepEqual(
      secrets.filter(({ name }) => name.includes("notify")).map(({ name, optional }) => [name, optional]),
      [["face-notify-slack", true]],
    );
    const values = pod.containers[0]!.env!.map(({ name, value, valueFrom }) => [
      name,
      valueFrom?.secretKeyRef ? `${receivers.url}/slack/a` : value,
    ]);
    const env = { ...Object.fromEntries(values), POD_NAMESPACE: "face-prod" };
    assert.deepEqual(await notifyOfFailure(env, "backup", "Denied: https://me:hunter2@store"), []);
    assert.deepEqual(heard("/slack/a"), [["face-prod: backup: failed", "Denied: https://me:[secret]@store"]]);
    assert.match(
      (await notifyOfFailure({ BACKUP_NOTIFY: "slack" }, "backup", "x")).join(),
      /its address is not an http/,
    );
  });

  it("is refused without an address, or with one in clear", () => {
    const problemsOf = (settings: object) =>
      JSON.stringify(parse({ ...readStackFile(shipped("dev")).raw, ...settings }));
    assert.match(problemsOf({ notify: { teams: {} } }), /it has no address.*face:notifyTeamsUrl/);
    const plain = problemsOf({ notify: { slack: {} }, notifySlackUrl: "https://hooks.example.com/hunter2" });
    assert.ok(plain.includes('"ok":false') && !plain.includes("hunter2"));
  });

  it("builds a request that each service takes, whatever the text and however large the wave", async () => {
    const unit = fc.constantFrom("<", "&", ">", '"', "\\", "\n", "😀", "語", "\u0001", "a", "<!here>");
    const words = fc
      .tuple(fc.string({ unit, minLength: 1 }), fc.constantFrom(1, 400))
      .map(([text, times]) => text.repeat(times));
    const notice = fc
      .record({ stack: words, cause: words, reason: words, ok: fc.boolean() })
      .map((fields) => ({ event: "deploy", namespace: "n", action: "up", outcome: "failed", ...fields }) as const);
    const property = fc.property(notice, fc.constantFrom(0, 3, 300), (one, count) => {
      const message = count === 0 ? messageOfNotice(one) : messageOfWave(1, Array(count).fill(one));
      for (const service of count > 3 ? (["slack", "teams"] as const) : (["slack", "teams", "webhook"] as const)) {
        const { headers, body } = buildPayload({ service, url: "", key: WEBHOOK_KEY }, message, {
          id: "1",
          time: new Date(),
        });
        receive(service, headers, body);
      }
    });
    await fc.assert(property, SEEDED);
  });
});
