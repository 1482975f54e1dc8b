import { afterEach, beforeEach, describe, it } from "mocha";
import assert from "node:assert/strict";
import { randomBytes } from "node:crypto";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import * as fc from "fast-check";
import { idAt } from "../../model/face/backup/manifest.ts";
import { findExpired } from "../../model/face/backup/retention.ts";
import { ensureRclone } from "../../sandbox/tools/cluster-tools.ts";
import { Catalog } from "../../services/backup/catalog.ts";
import { Keyring } from "../../services/backup/keyring.ts";
import { restorePart, savePart, saveSealedPart } from "../../services/backup/part.ts";
import { Rclone } from "../../services/backup/rclone.ts";
import { removeBackups } from "../../services/backup/remove.ts";
import { Vault } from "../../services/backup/vault.ts";
import { manifestOf } from "../support/manifests.ts";
import { SEEDED } from "../support/plans.ts";
import { S3StandIn } from "../support/s3-stand-in.ts";

const NAME = "bucket/core";
const TREE = { name: NAME, path: "store:core" };
const KEEP = { last: 2, daily: 0, weekly: 0, monthly: 0 };
const NAMES = ["a", "b/c", "# d", " e ", "[f]*", "ü/g\nh", "-i", "j\\k"];

describe("the vault, with the real rclone and a stand-in for both stores", () => {
  let folder: string, vault: Vault, clock: number, s3: S3StandIn;
  const below = (prefix: string) =>
    Object.fromEntries(
      [...s3.objects].flatMap(([path, { bytes }]) =>
        path.startsWith(prefix) ? [[path.slice(prefix.length), String(bytes)]] : [],
      ),
    );
  const pathOf = (id: string, key: string) => `backups/face/data/${NAME}/${id}/${key}`;
  const upload = (id: string, key: string) => s3.objects.get(pathOf(id, key))!;
  const liveChanges = () => s3.changes.splice(0).filter((change) => change.includes(" core/"));
  const checked = async () => {
    const catalog = await Catalog.fetch(vault);
    return catalog.check().then(() => catalog);
  };
  const states = async () => (await checked()).backups.map(({ state }) => state);

  async function prune() {
    const catalog = await checked();
    const expired = findExpired(catalog.backups, KEEP, clock);
    await removeBackups(vault, catalog, expired);
    return expired;
  }

  function makeLive(objects: Record<string, string>) {
    const live = below("core/");
    for (const key of Object.keys(live)) if (!(key in objects)) s3.objects.delete(`core/${key}`);
    for (const [key, text] of Object.entries(objects)) if (live[key] !== text) s3.put(`core/${key}`, text);
  }

  async function backUp(objects = below("core/"), save = savePart) {
    makeLive(objects);
    const id = idAt(new Date((clock += 1000)), "abcd");
    const { backups, damaged } = await Catalog.fetch(vault);
    const part = await save(vault, TREE, id, {
      previous: backups.findLast(({ manifest }) => manifest)?.manifest,
      damaged,
      isStrict: true,
    });
    s3.put(`backups/face/backups/${id}/manifest.json`, manifestOf(id, [part]));
    return { id, part, objects, restore: (options = {}) => restorePart(vault, TREE, id, part, options) };
  }

  beforeEach(async () => {
    folder = mkdtempSync(join(tmpdir(), "face-vault-"));
    clock = Date.now();
    s3 = new S3StandIn();
    const url = await s3.start();
    const keys = ["BACKUP", "OBJECTSTORE"].flatMap((login) => [`${login}_ACCESS_KEY`, `${login}_SECRET_KEY`]);
    const env = {
      BACKUP_URL: url,
      OBJECTSTORE_ENDPOINT: url,
      ...Object.fromEntries(keys.map((key) => [key, "for-the-stand-in"])),
    };
    vault = new Vault(new Rclone(env, await ensureRclone()), "vault:backups/face", folder, {
      progress: () => {},
      keyring: new Keyring([randomBytes(32).toString("base64")]),
    });
  });
  afterEach(() => {
    s3.stop();
    rmSync(folder, { recursive: true });
  });

  it("restores each kept backup whole after any changes and prunings, and holds nothing else", async () => {
    const made: Awaited<ReturnType<typeof backUp>>[] = [];
    const version = fc.dictionary(fc.constantFrom(...NAMES), fc.constantFrom("", "one", "two"), {
      minKeys: 5,
      noNullPrototype: true,
    });
    for (const objects of await fc.sample(version, { ...SEEDED, numRuns: 4 })) {
      made.push(await backUp(objects));
      await prune();
    }
    const kept = made.slice(-2);
    assert.deepEqual(
      (await checked()).backups.map(({ id, state }) => [id, state]),
      kept.map(({ id }) => [id, "good"]),
    );
    for (const { restore, objects } of kept) {
      await restore();
      assert.deepEqual(below("core/"), objects);
    }
    const distinct = new Set(kept.flatMap(({ objects }) => Object.entries(objects).map(String)));
    assert.equal(Object.keys(below("backups/face/data/")).length, distinct.size);
  });

  it("uses the last listing again only if no object was added, changed or deleted", async () => {
    const made: Awaited<ReturnType<typeof backUp>>[] = [];
    for (const b of [undefined, undefined, "1", "2", undefined]) made.push(await backUp({ a: "1", ...(b && { b }) }));
    for (const { restore, objects } of made.slice(1)) {
      await restore();
      assert.deepEqual(below("core/"), objects);
    }
  });

  it("packs many small objects, and restores each with its own bytes and metadata", async () => {
    const texts = await fc.sample(fc.string({ maxLength: 200 }), { ...SEEDED, numRuns: 1000 });
    for (const [index, text] of texts.entries()) s3.put(`core/${index}`, text, { "x-amz-meta-index": String(index) });
    const read = () =>
      texts
        .map((_text, index) => s3.objects.get(`core/${index}`))
        .map((one) => [String(one?.bytes), one?.metadata["x-amz-meta-index"]]);
    const expected = read();
    const { restore } = await backUp(undefined, saveSealedPart);
    makeLive({ 7: "changed" });
    await restore();
    assert.deepEqual([read(), Object.keys(below("backups/face/data/")).length], [expected, 16]);
  });

  it("lists a page at a time, and folder by folder only in a store whose tokens skip objects", async () => {
    for (let index = 0; index < 2100; index++) s3.put(`backups/face/data/${index % 50}/${index}`, "");
    const list = async () => {
      const keys: string[] = [];
      s3.listings = 0;
      await vault.rclone.list(vault.dataOf(), ({ key }) => keys.push(key));
      return [new Set(keys).size, s3.listings];
    };
    assert.deepEqual(await list(), [2100, 3]);
    s3.habits.garblesTokens = true;
    assert.equal((await list())[0], 2100);
  });

  it("deletes last, but for an object that stands where a folder is to be, and copies nothing twice", async () => {
    const { restore } = await backUp({ "a/b": "one", c: "two", same: "six" });
    makeLive({ a: "in the way", c: "changed", later: "new", same: "six" });
    await restore();
    const changes = liveChanges();
    assert.deepEqual(
      [changes[0], changes.slice(1, -1).sort(), changes.at(-1)],
      ["DELETE core/a", ["PUT core/a/b", "PUT core/c"], "DELETE core/later"],
    );
    await restore();
    assert.deepEqual(liveChanges(), []);
  });

  it("saves and restores an object whose metadata alone has changed", async () => {
    const nonce = () => s3.objects.get("core/a")!.metadata["x-amz-meta-nonce"];
    s3.put("core/a", "the same bytes", { "x-amz-meta-nonce": "old" });
    const first = await backUp();
    s3.put("core/a", "the same bytes", { "x-amz-meta-nonce": "new" });
    const second = await backUp();
    assert.deepEqual([await first.restore().then(nonce), await second.restore().then(nonce)], ["old", "new"]);
  });

  it("names an object that is gone or altered in every backup that has it, and copies it again", async () => {
    const first = await backUp({ a: "one", b: "two", c: "six" });
    assert.equal((await backUp()).part.copiedBytes, 0);
    s3.objects.delete(pathOf(first.id, "a"));
    s3.put(pathOf(first.id, "b"), "owt");
    for (const { state, problems } of (await checked()).backups)
      assert.deepEqual(
        [state, problems],
        ["damaged", ["a", "b"].map((key) => `${NAME}: "${key}" is missing or altered.`)],
      );
    assert.deepEqual([(await backUp()).part.copiedBytes, await states()], [6, ["damaged", "damaged", "good"]]);
  });

  it("calls a backup archived if an object is, and copies that object again", async () => {
    const first = await backUp({ a: "one", b: "two" });
    upload(first.id, "a").storageClass = "GLACIER";
    assert.deepEqual([(await backUp()).part.copiedBytes, await states()], [3, ["archived", "good"]]);
  });

  it("restores an object that has moved to a class which can be read, and which FACE's store does not have", async () => {
    const { id, restore } = await backUp({ a: "one" });
    upload(id, "a").storageClass = "STANDARD_IA";
    makeLive({});
    await restore();
    assert.deepEqual(below("core/"), { a: "one" });
  });

  const DAMAGES: Record<string, (id: string) => unknown> = {
    gone: (id) => s3.objects.delete(pathOf(id, "a")),
    archived: (id) => (upload(id, "a").storageClass = "DEEP_ARCHIVE"),
    "altered behind its hash": (id) => (upload(id, "a").bytes = Buffer.from("eno")),
    "listed and never given": (id) => (upload(id, "a").isUnreadable = true),
  };
  for (const [how, damage] of Object.entries(DAMAGES)) {
    it(`changes nothing if an object is ${how}, or with skipDamaged brings back the rest`, async () => {
      const { id, restore } = await backUp({ a: "one", b: "two", c: "six" });
      makeLive({ a: "live", b: "changed", later: "new" });
      damage(id);
      await assert.rejects(restore(), /"a" cannot be read as it was saved|failed to open file/);
      assert.deepEqual(liveChanges(), []);
      assert.deepEqual(await restore({ skipDamaged: true }), { count: 1, names: [`${NAME}: "a"`] });
      assert.deepEqual(below("core/"), { a: "live", b: "two", c: "six" });
    });
  }

  it("fails a listing with the error of whoever reads it", async () => {
    makeLive({ a: "one" });
    await assert.rejects(
      vault.rclone.list("store:core", () => assert.fail("no room for it")),
      /no room for it/,
    );
  });

  it("takes a store that is down for no damage", async () => {
    const { id } = await backUp({ a: "one" });
    s3.isDown = true;
    await assert.rejects(vault.rclone.hash(vault.dataOf(NAME, id), ["a"], true), /403/);
  });

  it("reads beforehand also what would overwrite nothing, and never counts on a bad object again", async () => {
    const first = await backUp({ a: "one", b: "two" });
    upload(first.id, "b").bytes = Buffer.from("owt");
    makeLive({ a: "one" });
    assert.deepEqual(await states(), ["good"]);
    await assert.rejects(first.restore({ onlyRead: true }), /is damaged\. bucket\/core: "b"/);
    assert.deepEqual([await states(), liveChanges()], [["damaged"], []]);
  });

  it("finds by verifying what the store's own list does not show, and remembers that past a pruning", async () => {
    const first = await backUp({ a: "one", b: "two" });
    const second = await backUp();
    upload(first.id, "b").bytes = Buffer.from("owt");
    const catalog = await Catalog.fetch(vault);
    await catalog.verify(catalog.require(first.id));
    assert.deepEqual(catalog.require(first.id).problems, [`${NAME}: "b" is missing or altered.`]);
    await removeBackups(vault, await Catalog.fetch(vault), [first.id]);
    assert.equal((await checked()).require(second.id).state, "damaged");
    assert.deepEqual([(await backUp()).part.copiedBytes, await states()], [3, ["damaged", "good"]]);
  });

  it("calls no backup good whose manifest or listing is cut, and prunes nothing that it may count on", async () => {
    const first = await backUp({ a: "one" });
    const second = await backUp({ a: "two" });
    const third = await backUp({ a: "six" });
    await backUp({ a: "ten" });
    s3.put(`backups/face/backups/${third.id}/${NAME}.jsonl.gz`, "cut");
    s3.put(`backups/face/backups/${first.id}/manifest.json`, '{"format":');
    s3.put(`backups/face/backups/${idAt(new Date(clock + 1000), "abcd")}/started`, "");
    assert.deepEqual(await states(), ["damaged", "good", "damaged", "good", "unfinished"]);
    assert.deepEqual(await prune(), [first.id]);
    assert.ok([second, third].every(({ id }) => upload(id, "a")));
  });

  it("leaves the uploads of a backup that another installation begins during a pruning, whatever its clock says", async () => {
    const { id } = await backUp({ a: "one" });
    const catalog = await Catalog.fetch(vault);
    const other = idAt(new Date(clock - 60_000), "ffff");
    s3.put(`backups/face/backups/${other}/started`, "");
    s3.put(pathOf(other, "a"), "theirs");
    await removeBackups(vault, catalog, [id]);
    assert.deepEqual(Object.values(below("backups/face/data/")), ["theirs"]);
  });

  it("makes no backup of a source that has gone", async () => {
    const { id, part } = await backUp({ a: "one" });
    const base = { previous: { id, parts: [part] }, damaged: [], isStrict: true };
    await assert.rejects(
      savePart(vault, { name: NAME, path: join(folder, "gone") }, "next", base),
      /has gone, though the last backup has 1 objects/,
    );
  });
});
