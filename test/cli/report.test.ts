import { describe, it } from "mocha";
import assert from "node:assert/strict";
import * as fc from "fast-check";
import { formatReport, type ReportFormat } from "../../cli/preview/format.ts";
import { podDiffsOf } from "../../cli/preview/pod-diffs.ts";
import { buildReport, type Report } from "../../cli/preview/report.ts";
import { formatSummary } from "../../cli/preview/summary.ts";
import { SECRET_VARIABLES } from "../../model/face/contract.ts";
import { keyOf } from "../../model/kube/manifest.ts";
import { impactOf } from "../../model/plan/impact.ts";
import { canonicalJson } from "../../model/values/digest.ts";
import { findingsOf, planOf, SEEDED } from "../support/plans.ts";

const EMPTY: Report = {
  stack: "dev",
  verdict: "passed",
  data: [],
  errors: [],
  removals: [],
  findings: [],
  exceptions: [],
  warnings: [],
  impact: [],
  changes: [],
};

/** The report on events such as the engine gives between two Plans. */
async function previewOf(was: object, will: object, format: ReportFormat = "text") {
  const [before, after] = [was, will].map(
    (written) => new Map(planOf("dev", { ...written }).declared.map(({ object }) => [keyOf(object), object])),
  );
  const events = [...new Set([...before!.keys(), ...after!.keys()])].map((urn) => {
    const [old, next] = [before!.get(urn), after!.get(urn)].map(
      (inputs) => inputs && { urn, type: `kubernetes:${inputs.apiVersion}:${inputs.kind}`, inputs, custom: true },
    );
    const op = !old ? "create" : !next ? "delete" : canonicalJson(old) === canonicalJson(next) ? "same" : "update";
    return {
      resourcePreEvent: {
        metadata: { op, urn, type: (old ?? next)!.type, old, new: next, diffs: op === "update" ? ["data"] : [] },
      },
    };
  });
  return formatReport(await buildReport("dev", { ok: true, events } as never, undefined, { diff: true }), format);
}

describe("the comment on many previews", () => {
  async function reportOf(index: number, change: object) {
    const settings = { namespace: `face-${index}`, tenant: `tenant-${index}` };
    return { ...JSON.parse(await previewOf(settings, { ...settings, ...change }, "json")), podDiffs: undefined };
  }
  const hundred = (make: (index: number) => object) =>
    Array.from({ length: 100 }, (_own, index) => ({ ...make(index), stack: `prod-${index}` }) as Report);

  it("has one section for the stacks with the same change, after any that failed", async () => {
    const release = (version: number) => ({ images: { backend: `backend:${version}`, frontend: "frontend:1" } });
    const real = await Promise.all([2, 2, 3].map((version, index) => reportOf(index, release(version))));
    const reports = hundred((index) => real[index === 7 ? 2 : index % 2]);
    const comment = formatSummary(reports.with(50, { ...EMPTY, stack: "broken", verdict: "failed" }), 60_000);
    assert.deepEqual(
      comment.match(/^### .*(?=: )/gm),
      ["`broken`", "`prod-0`, `prod-1`, `prod-2` and 95 more", "`prod-7`"].map(
        (stackName) => `### Preview of ${stackName}`,
      ),
    );
    assert.ok(comment.includes(`\`prod-99\`: \`${real[1].digest}\``) && comment.length < 8000, comment);
  });

  it("names every stack and fits GitHub when all differ", async () => {
    const env = Array.from({ length: 30 }, (_own, index) => ({ name: `V${index}`, value: "x".repeat(50) }));
    const report = await reportOf(0, { controlPlane: { env } });
    const comment = formatSummary(
      hundred((index) => ({ ...report, warnings: [String(index)] })),
      60_000,
    );
    assert.equal(comment.match(/^### /gm)!.length, 100);
    assert.ok(comment.length < 60_000 && comment.includes("spec.env.V29"), comment);
  });
});

describe("the preview report", () => {
  it("fits three times into a GitHub comment with 500 runners that each differ", () => {
    const names = Array.from({ length: 500 }, (_own, index) => `${"runner-".repeat(6)}${index}`);
    const planWith = (value: string) =>
      planOf("dev", {
        runners: Object.fromEntries(names.map((name) => [name, { env: [{ name: name.toUpperCase(), value }] }])),
      });
    const before = planWith("1");
    const after = planWith("2");
    const changes = names.map((name) => ({
      operation: "update" as const,
      resource: `FaceInstance/${name}`,
      fields: [{ field: "spec.env", from: "1", to: "2" }],
      retained: false,
    }));
    const findings = findingsOf(after);
    const report = {
      ...EMPTY,
      impact: impactOf(before, after, new Map()),
      findings,
      changes,
      removals: changes,
      exceptions: findings.map(({ message }) => message),
      warnings: findings.map(({ message }) => message),
      data: names.map((subject) => ({ subject, message: subject })),
      podDiffs: podDiffsOf(before, after),
    };
    assert.deepEqual([report.impact.length, findings.length], [500, 501]);

    const markdown = formatReport(report, "markdown");
    assert.ok(markdown.length * 3 < 65_536, `${markdown.length} characters`);
    assert.equal(markdown.match(/… and \d+ more, which the JSON report lists/g)!.length, 8);
  });

  it("keeps any text inside one code span on one line", async () => {
    const text = fc
      .array(fc.constantFrom("`", "``", "\n", "\r", " ", "@all", "<img>", "](x)", "\\", "# ", "|"))
      .map((parts) => parts.join(""));
    await fc.assert(
      fc.property(text, (text) => {
        const [, line, ...more] = formatReport({ ...EMPTY, exceptions: [text] }, "markdown").split(/\r?\n- |\r/);
        const [, fence, inside] = /^(`+)([^`].*)(?<!`)\1$/.exec(line!) ?? assert.fail(line);
        assert.ok(!inside!.includes(fence!) && more.length === 0);
      }),
      SEEDED,
    );
  });

  it("is not headed plain passed if it could not read the cluster", () =>
    assert.match(
      formatReport({ ...EMPTY, unreachable: "No." }, "text"),
      /^Preview of dev: passed offline only, no changes/,
    ));

  it("keeps any line of a diff inside its block", () => {
    const podDiffs = [{ workload: "w", lines: [" ```", "+ ````\n@all"] }];
    assert.match(formatReport({ ...EMPTY, podDiffs }, "markdown"), /\n`````diff\n[^]*\n\+ ```` @all\n`````\n/);
  });

  it("shows each old and new value, and with --diff the pods", async () => {
    const settings = (host: string, version: number, value: string) => ({
      edge: { host, tlsSecret: "tls" },
      images: { backend: "face:1", frontend: `sleeve:${version}` },
      controlPlane: { env: [{ name: "FACE_ADMIT_MAX", value }, ...(version > 1 ? [{ name: "NEW", value: "x" }] : [])] },
    });
    const text = await previewOf(settings("old.example.com", 1, "4"), settings("new.example.com", 2, "9"));
    for (const line of [
      'spec.rules[0].host: "old.example.com" → "new.example.com"',
      'spec.template.spec.containers.face-frontend.image: "sleeve:1" → "sleeve:2"',
      'spec.env.FACE_ADMIT_MAX.value: "4" → "9"',
      'spec.env.NEW: unset → "x"',
      'data.release.frontend: "sleeve:1" → "sleeve:2"',
    ])
      assert.ok(text.includes(`\n    ${line}\n`), `${line} is not in\n${text}`);
    assert.match(text, /\+\+\+ face-control-plane\n[^]*name: FACE_ADMIT_MAX\n {2}- +value: "4"\n {2}\+ +value: "9"/);
    assert.doesNotMatch(text, /^Data|face-runner-etl/m);
  });

  it("shows no secret that was written out, wherever it stands", async () => {
    const settings = (secret: string, isRepeated: boolean) => {
      const named = [...SECRET_VARIABLES, "DB_PASSWORD", "my_token"].map((name) => ({ name, value: secret }));
      const env = [
        ...named,
        { name: "DB", value: `postgres://ada:${secret}@db/x` },
        { name: "HOOK", value: `https://h/?token=${secret}` },
      ];
      return {
        controlPlane: { env: isRepeated ? [...env, ...env] : env, podAnnotations: { "example.com/api-key": secret } },
        frontier: {
          namespace: "edge",
          spec: { frontlas: { redis: { addrs: ["r:1"], redisType: "standalone", password: secret } } },
        },
      };
    };
    for (const isRepeated of [false, true]) {
      const before = settings("hunter2", isRepeated);
      const after = settings("hunter3", isRepeated);
      for (const text of [
        await previewOf(before, after, "json"),
        await previewOf({}, after, "json"),
        await previewOf(after, {}, "json"),
      ]) {
        assert.doesNotMatch(text, /hunter/);
        assert.match(text, /\[secret\]/);
      }
    }
  });

  it("leaves out providers and the holders of random values, but not a provider that is pointed elsewhere", async () => {
    const step = (op: string, types: string, name: string) => {
      const urn = `urn:pulumi:dev::face::${types}::${name}`;
      const type = types.split("$").at(-1);
      return {
        resourcePreEvent: { metadata: { op, urn, type, new: { urn, type, custom: true }, diffs: ["context"] } },
      };
    };
    const events = [
      step("create", "pulumi:providers:random", "default_4_21_6"),
      step("create", "face:index:Cluster$pulumi:providers:kubernetes", "new"),
      step("update", "face:index:Cluster$pulumi:providers:kubernetes", "moved"),
      step("create", "face:index:FaceInstallation$pulumi:index:Stash", "face/salt"),
      step("create", "face:index:FaceSecrets$random:index/randomPassword:RandomPassword", "face/session"),
      step("create", "random:index/randomPassword:RandomPassword", "the-users-own"),
    ];
    const { changes } = await buildReport("dev", { ok: true, events } as never);
    assert.deepEqual(
      changes.map(({ resource }) => resource),
      ["kubernetes/moved", "RandomPassword/the-users-own"],
    );
  });

  const moved = { litestreamBucket: "new", acknowledge: { litestreamBucket: "new" } };
  const claim = (size: string) => ({ controlPlane: { storage: { size } } });
  for (const [what, before, after, words] of [
    [
      "a database goes back",
      {},
      { controlPlane: { ...moved, restoreFrom: { bucket: "old", timestamp: "2027-01-31T10:00:00Z" } } },
      /goes back to the last state that bucket old has from before 2027-01-31T10:00:00Z\. Later rows/,
    ],
    [
      "a database is left behind",
      {},
      { controlPlane: moved },
      /leaves its database in bucket face-dev-\S+ at \S+ behind, and starts on what is in bucket new/,
    ],
    [
      "that happens while it is suspended",
      { suspended: true },
      { suspended: true, controlPlane: moved },
      /leaves its database/,
    ],
    [
      "a database moves",
      {},
      { controlPlane: { ephemeralDatabase: true } },
      /moves from its persistent volume to an emptyDir/,
    ],
    [
      "the key is rotated",
      {},
      { envelopeKey: { generation: 2 } },
      /face-control-plane, face-runner-etl: The envelope keys in Secret core-envelope-kek change/,
    ],
    [
      "a claim grows",
      claim("1Gi"),
      claim("2Gi"),
      /PersistentVolumeClaim\/face-control-plane\S*, .*: Its size goes from 1Gi to 2Gi/,
    ],
    ["rows are given up", {}, { controlPlane: { acknowledge: { lostRows: "abc" } } }, /It gives up the rows of abc/],
    [
      "a runner is removed",
      {},
      { runners: {} },
      /face-runner-etl: It is removed, and no longer serves the data of tenant acme/,
    ],
  ] as const) {
    it(`opens with Data when ${what}`, async () =>
      assert.match(await previewOf(before, after), new RegExp(`^Preview.*\\n\\nData\\n {2}.*${words.source}`)));
  }

  it("predicts a roll, not a refusal, once the control plane acknowledges a move", () => {
    const effects = (controlPlane: object) =>
      impactOf(planOf("dev"), planOf("dev", { tenant: "globex", controlPlane }), new Map()).map(({ effect }) => effect);
    assert.deepEqual(
      [effects({}), effects({ acknowledge: { tenant: "globex" } })],
      [
        ["held", "held"],
        ["restarts", "restarts"],
      ],
    );
  });
});
