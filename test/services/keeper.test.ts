import { describe, it } from "mocha";
import assert from "node:assert/strict";
import { copyFileSync, existsSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { DatabaseSync } from "node:sqlite";
import * as fc from "fast-check";
import { parse } from "yaml";
import { bundleOwnProgram } from "../../lib/programs.ts";
import { lossTokenOf, type Ledger, type Place } from "../../model/face/database/ledger.ts";
import { STAND_INS } from "../../sandbox/images/parts.ts";
import { chainOf } from "../../services/keeper/chain.ts";
import { decide, type Facts } from "../../services/keeper/decide.ts";
import { Litestream } from "../../services/keeper/litestream.ts";
import { LocalDatabase } from "../../services/keeper/local.ts";
import { keep } from "../../services/keeper/run.ts";
import { folderWith } from "../sandbox/fixtures.ts";
import { SEEDED } from "../support/plans.ts";
import { start } from "../../services/keeper/start.ts";

const PLACE: Place = { file: "own", run: "pod-1", node: "n1", volume: "claim", hasData: true, txid: 10, closed: true };
const LAG = { reason: "StoreUnavailable", message: "" };
const EMPTY = { reach: 0, newest: 0 };
const BROKEN = { reach: 4, newest: 10 };
const whole = (txid: number) => ({ reach: txid, newest: txid });
const file = (txid: number, more = {}): Facts["local"] => ({ id: "own", txid, state: "open", keys: ["a"], ...more });
const RESTORE = { restoreFrom: { bucket: "old", timestamp: "2027-01-01T00:00:00Z" } };

const onNode = (node: string) => ({ node, hasFilesOnNode: true });

function factsOf(
  place: Partial<Place> | undefined,
  local: Facts["local"],
  replica: Facts["replica"],
  more = {},
): Facts {
  const {
    hasServed = false,
    current = place && "here",
    ...settings
  } = more as { hasServed?: boolean; current?: string };
  return {
    settings: {
      placeId: "here",
      store: { endpoint: "store:9000", bucket: "own", tls: false },
      keys: ["a"],
      ...settings,
    },
    ledger: { places: { here: place && { ...PLACE, ...place } }, current },
    hasServed,
    local,
    replica,
  };
}

const outcomeOf = (facts: Facts) => {
  const decision = decide(facts);
  return decision.hold?.reason ?? [decision.start, decision.notice?.reason].filter(Boolean).join(" ");
};
const acknowledged = (facts: Facts): Facts => ({
  ...facts,
  settings: { ...facts.settings, lostRows: /lostRows to (\S+)$/.exec(decide(facts).hold!.message)![1] },
});

describe("the keeper's choice of a database", () => {
  // prettier-ignore
  const cases: [string, Facts, outcome: string, onceAcknowledged?: string][] = [
    ["a new workload", factsOf(undefined, undefined, EMPTY), "begin"],
    ["a runner that never made a database", factsOf({ hasData: false, closed: false, txid: 0 }, undefined, EMPTY), "begin"],
    ["a new cluster", factsOf(undefined, undefined, whole(10)), "restore"],
    ["a new node after an orderly stop", factsOf({}, undefined, whole(10)), "restore"],
    ["a file that is level", factsOf({}, file(10), whole(10)), "keep"],
    ["a file that is ahead", factsOf({ closed: false, lag: LAG }, file(14), whole(10)), "keep"],
    ["a file beside an empty replica", factsOf({}, file(10), EMPTY), "keep"],
    ["a file beside a broken replica", factsOf({}, file(10), BROKEN), "keep"],
    ["a file with no store", factsOf({ txid: 0, closed: false }, file(0), EMPTY, { store: undefined }), "keep"],
    ["a file that someone put there", factsOf({ txid: 0 }, { txid: 0 }, EMPTY, { store: undefined }), "keep"],
    ["a stale file, however far it counts", factsOf({}, file(99, { id: "earlier" }), whole(10)), "restore"],
    ["a file that a start left unfinished", factsOf(undefined, file(9, { state: "fresh" }), whole(10)), "restore"],
    ["a volume from an old snapshot", factsOf({}, file(6), whole(10)), "restore"],
    ["a closed file that another cluster went on from", factsOf({}, file(10, { state: "closed" }), whole(20)), "restore"],
    ["a destroyed stack's file", factsOf(undefined, file(10, { keys: ["z"] }), EMPTY), "begin EarlierDatabaseSetAside"],
    ["a file under a retired key", factsOf(undefined, file(10), EMPTY, { keys: ["b", "a"] }), "keep"],
    ["an emptyDir after an abrupt stop", factsOf({ volume: "emptyDir", closed: false }, undefined, whole(10)), "restore AbruptStop"],
    ["no file and an empty replica", factsOf({}, undefined, EMPTY), "DatabaseMissing", "begin"],
    ["the same from before there was a ledger", factsOf(undefined, undefined, EMPTY, { hasServed: true }), "DatabaseMissing", "begin"],
    ["no file and no store", factsOf({ txid: 0 }, undefined, EMPTY, { store: undefined }), "DatabaseMissing", "begin"],
    ["no file and a gap", factsOf(undefined, undefined, BROKEN), "DatabaseMissing", "restore"],
    ["no file and a replica that lost its end", factsOf({}, undefined, whole(7)), "DatabaseMissing", "restore"],
    ["a stale file and an empty replica", factsOf({}, file(5, { id: "earlier" }), EMPTY), "DatabaseMissing", "adopt"],
    ["a new node after a kill", factsOf({ closed: false }, undefined, whole(10)), "RowsNotReplicated", "restore"],
    ["an emptyDir that went in an outage", factsOf({ volume: "emptyDir", closed: false, lag: LAG }, undefined, whole(10)), "RowsNotReplicated", "restore"],
    ["host paths that stayed on another node", factsOf({ volume: "hostPath" }, undefined, whole(10), onNode("n2")), "FilesOnOtherNode", "restore"],
    ["the same beside a stale file", factsOf({ volume: "hostPath" }, file(5, { id: "earlier" }), whole(10), onNode("n2")), "FilesOnOtherNode", "restore"],
    ["host paths that were copied to another node", factsOf({ volume: "hostPath" }, file(10), whole(10), onNode("n2")), "keep"],
    ["host paths that a restore has filled", factsOf({ volume: "hostPath", run: "" }, undefined, whole(10), onNode("n1")), "restore"],
    ["an open file and another writer", factsOf({ closed: false }, file(12), whole(20)), "DatabaseDiverged", "restore"],
    ["a restore into a new bucket", factsOf(undefined, undefined, EMPTY, { ...RESTORE, current: "before" }), "seed"],
    ["a restore that is done", factsOf({ restore: "old at 2027-01-01T00:00:00Z" }, file(10), whole(10), RESTORE), "keep"],
    ["a restore that is done, on a new cluster", factsOf(undefined, undefined, whole(10), RESTORE), "restore"],
    ["a second restore into that bucket", factsOf({ restore: "old at noon" }, file(10), whole(10), RESTORE), "RestoreSkipped"],
    ["a restore into a bucket in use", factsOf(undefined, undefined, whole(3), { ...RESTORE, current: "before" }), "RestoreSkipped"],
  ];
  for (const [what, facts, outcome, onceAcknowledged] of cases) {
    it(`is ${outcome} for ${what}`, () => {
      assert.equal(outcomeOf(facts), outcome);
      if (onceAcknowledged) assert.equal(outcomeOf(acknowledged(facts)), `${onceAcknowledged} LossAcknowledged`);
    });
  }

  it("takes no acknowledgement of an earlier loss", () => {
    const lostRows = lossTokenOf("here", PLACE);
    assert.equal(outcomeOf(factsOf({}, undefined, EMPTY, { lostRows })), "begin LossAcknowledged");
    assert.equal(outcomeOf(factsOf({ run: "pod-2" }, undefined, EMPTY, { lostRows })), "DatabaseMissing");
  });

  it("never starts unasked on less than the ledger or the replica has, and every refusal has a way out", async () => {
    const txid = fc.integer({ min: 0, max: 4 });
    const volume = fc.constantFrom("claim", "emptyDir");
    const place = fc.record({ txid: fc.integer({ min: 1, max: 4 }), closed: fc.boolean(), volume });
    const mark = fc.record({ id: fc.constantFrom("own", "earlier"), txid, state: fc.constantFrom("open", "closed") });
    const chain = fc.tuple(txid, txid).map((ends) => ({ reach: Math.min(...ends), newest: Math.max(...ends) }));
    await fc.assert(
      fc.property(place, fc.option(mark, { nil: undefined }), chain, (known, local, replica) => {
        const facts = factsOf(known, local, replica);
        const decision = decide(facts);
        if (decision.hold) return assert.equal(decide(acknowledged(facts)).hold, undefined);
        const starts = { keep: local?.id === "own" ? local.txid : -1, restore: replica.reach };
        assert.ok(starts[decision.start] >= Math.max(known.txid, replica.newest));
      }),
      { ...SEEDED, numRuns: 1000 },
    );
  });
});

describe("a replica's chain", () => {
  it("reaches as far as applying whichever file fits next does", async () => {
    const ltx = fc
      .tuple(fc.integer({ min: 1, max: 12 }), fc.nat(3))
      .map(([min, length]) => ({ level: length, min, max: min + length }));
    await fc.assert(
      fc.property(fc.array(ltx), (files) => {
        let reach = 0;
        for (let next; (next = files.find(({ min, max }) => min <= reach + 1 && max > reach));) reach = next.max;
        assert.equal(chainOf(files).reach, reach);
      }),
      SEEDED,
    );
  });
});

describe("the keeper's files", () => {
  const env = {
    SQLITE_PATH: "/data/face.db",
    MINIO_ENDPOINT: "store:9000",
    MINIO_BUCKET: "own",
    MINIO_ACCESS_KEY: "the-id",
    MINIO_SECRET_KEY: "hunter2",
  };
  const imageConfig = readFileSync(join(STAND_INS, "backend/litestream.yml"), "utf8");
  const open = (text: string, tls: boolean) => {
    const directory = folderWith({ "image.yml": text });
    return { directory, litestream: new Litestream({ directory, database: env.SQLITE_PATH, tls, env }) };
  };

  it("give Litestream the image's config, with a socket, the right scheme, no expiry and no key", () => {
    const { directory, litestream } = open(imageConfig, true);
    litestream.writeDaemonConfig();
    const expected = parse(imageConfig.replace("http://", "https://").replace("24h", "876000h"));
    const socket = { enabled: true, path: join(directory, "litestream.sock") };
    assert.deepEqual(parse(readFileSync(join(directory, "litestream.yml"), "utf8")), { ...expected, socket });
    assert.equal(litestream.redact("the-id was refused with hunter2"), "… was refused with …");
  });

  it("give a day of history, or the image's longer one, and none an end if the image deletes nothing", () => {
    const hoursOf = (text: string) => open(text, false).litestream.historyMs! / 3_600_000;
    const retentions = ["1h", "24h", "36h30m"].map((retention) => hoursOf(imageConfig.replace("24h", retention)));
    assert.deepEqual(retentions, [24, 24, 36.5]);
    assert.equal(hoursOf(imageConfig.replace(/^snapshot:\n( .*\n)+/m, "snapshot:\n")), 24);
    assert.equal(open(`${imageConfig}retention: { enabled: false }`, false).litestream.historyMs, undefined);
  });

  const withUrl = (url: string) =>
    imageConfig.replace(/ +(type|region|bucket):.*\n/g, "").replace(/path: lite.*/, `url: ${url}`);
  for (const [url, region] of [
    ["s3://${MINIO_BUCKET}/litestream/face.db", "us-east-1"],
    ["s3://${MINIO_BUCKET}//litestream/face%2Edb/?endpoint=elsewhere:9000&region=eu-west-1", "eu-west-1"],
    ["s3://${MINIO_BUCKET}.${MINIO_ENDPOINT}/litestream/face.db", "us-east-1"],
    ["s3://${MINIO_BUCKET}.s3.eu-west-2.amazonaws.com/litestream/face.db", "eu-west-2"],
    ["s3://${MINIO_BUCKET}.fra1.digitaloceanspaces.com/litestream/face.db", "fra1"],
  ] as const) {
    it(`name the replica by the url ${url}`, () => {
      const { address } = open(withUrl(url), false).litestream;
      assert.deepEqual(address, { ...open(imageConfig, false).litestream.address, region });
    });
  }

  it("refuse a url that is not of S3, or has no bucket", () => {
    assert.throws(() => open(withUrl("sftp://me:hunter2@host/face.db"), false), /^(?!.*hunter2).*is not s3:/);
    assert.throws(() => open(withUrl("s3://${MINIO_ENDPOINT}/face.db"), false), /gives no bucket/);
  });

  it("refuse an image whose config replicates another file", () =>
    assert.throws(
      () => open(imageConfig.replace("${SQLITE_PATH}", "/data/other.db"), false),
      /does not replicate \/data\/face\.db/,
    ));

  it("are set aside with their write-ahead log, and locked against a second keeper", () => {
    const path = join(folderWith({ "face.db": "pages", "face.db-wal": "later pages" }), "face.db");
    const first = new LocalDatabase(path);
    const second = new LocalDatabase(path);
    assert.deepEqual([first.tryLock(), second.tryLock(), first.tryLock()], [true, false, true]);
    const folder = first.setAside("then")!;
    assert.equal(readFileSync(join(folder, "face.db-wal"), "utf8"), "later pages");
    assert.deepEqual([first.read(), existsSync(`${path}-wal`)], [undefined, false]);
    writeFileSync(path, "");
    assert.deepEqual(first.read(), { txid: 0 });
  });

  it("count as in use while another connection is open, and keep their write-ahead log", () => {
    const local = new LocalDatabase(join(folderWith(), "face.db"));
    const face = new DatabaseSync(local.path);
    face.exec("PRAGMA journal_mode = WAL; CREATE TABLE rows (text)");
    assert.equal(local.isInUse, true);
    const left = new LocalDatabase(join(folderWith(), "face.db"));
    for (const suffix of ["", "-wal"]) copyFileSync(local.path + suffix, left.path + suffix);
    face.close();
    assert.deepEqual([left.isInUse, existsSync(`${left.path}-wal`)], [false, true]);
  });

  it("are not marked as the pod's own by a keeper that restarts and finds others", async () => {
    const local = new LocalDatabase(join(folderWith({ "face.db": "" }), "face.db"));
    local.mark({ id: "earlier", txid: 3, state: "closed", keys: [] });
    let ledger: Ledger = { places: { here: { ...PLACE, closed: false } } };
    const store = {
      read: async () => ({ ledger, hasServed: true }),
      update: async (change) => (ledger = change(ledger)),
    };
    const settings = { placeId: "here", run: PLACE.run, keys: [] } as never;
    await keep({ settings, local, ledger: store }, PLACE, AbortSignal.abort());
    assert.deepEqual([local.read()!.id, ledger.places.here!.lag?.reason], ["earlier", "DatabaseSwapped"]);
  });

  it("give the later build the database for its import, and leave it whole for a way back", async () => {
    const local = new LocalDatabase(join(folderWith({ "face.db": "rows" }), "face.db"));
    local.mark({ id: PLACE.file, txid: PLACE.txid, state: "closed", keys: [] });
    let ledger: Ledger = { places: { here: PLACE }, current: "here" };
    const store = {
      read: async () => ({ ledger, hasServed: true }),
      update: async (change) => void (ledger = change(ledger)),
    };
    const later = { run: "pod-2", node: "n1", volume: "claim", keys: [], build: "tide" };
    const importer = { ...later, placeId: "here", importing: { placeId: "later", from: "face:1" } } as never;
    await start({ settings: importer, local, ledger: store });
    assert.deepEqual([ledger.current, ledger.places.later!.importsFrom], ["later", "face:1"]);
    const unused = new LocalDatabase(join(local.path, "..", "unused.db"));
    await start({ settings: { ...later, placeId: "later" } as never, local: unused, ledger: store });
    const { here, later: final } = ledger.places;
    assert.deepEqual([final!.build, final!.importsFrom], ["tide", undefined]);
    assert.deepEqual([here!.build, here!.closed, here!.file], [undefined, true, local.read()!.id]);
    assert.equal(readFileSync(local.path, "utf8"), "rows");

    rmSync(local.path);
    await assert.rejects(start({ settings: importer, local, ledger: store }), /It has had a database/);
  });

  it("fit a ConfigMap", () => assert.ok(Buffer.byteLength(bundleOwnProgram("services/keeper")) < 2 ** 20));
});
