import { describe, it } from "mocha";
import assert from "node:assert/strict";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { isRecordObject, readRecord, releaseIn } from "../../model/plan/record.ts";
import { collisionsAmong } from "../../model/stack/collisions.ts";
import { parseStack } from "../../model/stack/parse.ts";
import { planStack } from "../../model/stack/stack.ts";
import { foundAmong } from "../../model/stack/systems.ts";
import { formatProblem } from "../../model/values/problem.ts";
import { FACECTL } from "../../sandbox/project.ts";
import { folderWith } from "../sandbox/fixtures.ts";
import { command, succeeds } from "../support/command.ts";
import { planOf } from "../support/plans.ts";
import { configOf, parse, shipped } from "../support/stacks.ts";

const BASE = { environment: "dev", cluster: { context: "face-sandbox" } };
const ALL = { frontier: {}, tenantRuntime: {} };
const problemsOf = async (raw: object) =>
  ((parsed) => (parsed.ok ? [] : parsed.problems.map(formatProblem)))(await parseStack({ ...BASE, ...raw }));
const objectsOf = (settings = {}) => planOf("dev", settings).declared.map(({ object }) => object);

describe("a stack of several systems", () => {
  it("says which key switches on the system that a stray key belongs to", async () => {
    assert.deepEqual(await problemsOf({ frontier: {}, runners: {}, images: { backend: "face:1" } }), [
      "face:images.backend: it has no effect without face:tenant. Set that too, or remove this.",
      "face:runners: it has no effect without face:tenant. Set that too, or remove this.",
    ]);
    assert.match((await problemsOf({ frontier: {}, tenantRuntim: {} })).join(), /Did you mean tenantRuntime\?/);
    assert.match((await problemsOf({})).join(), /face:tenant: it is required/);
  });

  it("refuses two systems in one namespace", async () => {
    assert.deepEqual(await problemsOf({ frontier: { namespace: "both" }, tenantRuntime: { namespace: "both" } }), [
      "face:tenantRuntime.namespace: it is the same as face:frontier.namespace. Give each system its own.",
    ]);
  });

  it("gives each system a record with its own images and exceptions", () => {
    const exception = (resource: string) => ({
      rule: "images-pinned",
      resource,
      reason: "a trial",
      owner: "ops",
      expires: "2027-06-01",
    });
    const resources = ["FaceInstance/etl", "FrontierCluster/frontier", "Deployment/runtime-router", "Deployment/gone"];
    const records = objectsOf({ ...ALL, policyExceptions: resources.map(exception) })
      .filter(isRecordObject)
      .map((record) => readRecord(record)!);
    assert.deepEqual(
      records.map(({ exceptions }) => exceptions.map(({ resource }) => resource)),
      [[resources[0], resources[3]], [resources[1]], [resources[2]]],
    );
    assert.deepEqual(Object.keys(records[0]!.release), ["backend", "frontend"]);
    assert.deepEqual(releaseIn(records).release, configOf("dev", ALL).images);
  });

  it("changes nothing of FACE when another system is added", () => {
    assert.deepEqual(
      objectsOf(ALL).filter(({ metadata }) => metadata.namespace === "face-dev"),
      objectsOf().filter(({ metadata }) => metadata.namespace),
    );
  });

  it("had, as its previous release, the images from before the last update that changed any", () => {
    const record = (key: string, since: string) =>
      ({ release: { [key]: "new" }, previousRelease: { [key]: "old" }, since }) as never;
    assert.deepEqual(releaseIn([record("a", "2027-02"), record("b", "2027-01"), record("c", "2027-02")]), {
      release: { a: "new", b: "new", c: "new" },
      previousRelease: { a: "old", b: "new", c: "old" },
      since: "2027-02",
    });
  });

  it("shares a cluster with a stack that owns only another system's CRDs", () => {
    const parsed = parse({ ...BASE, frontier: {} });
    assert.ok(parsed.ok);
    const [frontier, face, both] = [parsed.config, configOf("dev"), configOf("dev", ALL)].map((config) => ({
      name: "other",
      config,
      plan: planStack(config),
    }));
    assert.deepEqual(collisionsAmong([frontier!, face!])(frontier!), []);
    assert.match(
      collisionsAmong([frontier!, both!])(frontier!).map(formatProblem).join(),
      /CRDs of frontier\.singchia\.io/,
    );
  });

  it("is recognised by the pack from its records, or from a resource that was written by hand", () => {
    assert.deepEqual(foundAmong(objectsOf()), ["face"]);
    assert.deepEqual(foundAmong(objectsOf(ALL).filter(isRecordObject)), ["face", "frontier", "tenantRuntime"]);
    assert.deepEqual(foundAmong(objectsOf(ALL).filter(({ kind }) => kind === "FrontierCluster")), ["face", "frontier"]);
  });

  it("loads only the systems that it switches on", async () => {
    const trace =
      'require("node:module").registerHooks({ load: (url, context, next) => (console.error(url), next(url, context)) });';
    const cwd = folderWith({ "trace.cjs": trace });
    const loadedFor = async (extra: string) => {
      writeFileSync(join(cwd, "Pulumi.dev.yaml"), shipped("dev") + extra);
      const { output } = await succeeds(
        command(process.execPath, ["--require", "./trace.cjs", FACECTL, "check"], { cwd }),
      );
      return [...new Set(output.match(/(?<=\/model\/)(face|frontier|tenant-runtime)(?=\/)/g))].sort();
    };
    assert.deepEqual([await loadedFor(""), await loadedFor("  face:frontier: {}\n")], [["face"], ["face", "frontier"]]);
  });
});
