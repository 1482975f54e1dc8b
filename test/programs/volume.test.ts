import { afterEach, beforeEach, describe, it } from "mocha";
import assert from "node:assert/strict";
import { execFileSync, spawn } from "node:child_process";
import { randomBytes } from "node:crypto";
import * as fs from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import * as fc from "fast-check";
import { idAt, type Part } from "../../model/face/backup/manifest.ts";
import { until } from "../../sandbox/cluster/until.ts";
import { ensureRclone } from "../../sandbox/tools/cluster-tools.ts";
import { withInventory } from "../../services/backup/inventory.ts";
import { Keyring } from "../../services/backup/keyring.ts";
import { writeListing } from "../../services/backup/listing.ts";
import { savePart } from "../../services/backup/part.ts";
import { Rclone } from "../../services/backup/rclone.ts";
import { replaceParts } from "../../services/backup/replace.ts";
import { Vault } from "../../services/backup/vault.ts";
import { VolumeDestination } from "../../services/backup/volume-destination.ts";
import { saveVolume, type Volume } from "../../services/backup/volume.ts";
import { SEEDED } from "../support/plans.ts";

const FRESH = { damaged: [], isStrict: true };

/** One character for each byte. The last is as long as Linux allows. */
const NAMES = [
  "a",
  "b\\c",
  "d\ne",
  " f ",
  "\xff\xfe",
  Buffer.from("ü").toString("latin1"),
  "-[*]",
  Buffer.from("␊‛").toString("latin1"),
  "g".repeat(255),
];

describe("a volume, with the real rclone over folders", () => {
  let folder: string, vault: Vault, volume: Volume;
  const at = (path: string) => Buffer.from(`${volume.root}/${path}`, "latin1");
  const put = (path: string, text: string) => fs.writeFileSync(at(path), text);
  const restore = (id: string, part: Part, options = {}) =>
    replaceParts(vault, id, [[part, new VolumeDestination(vault, volume)]], options);
  /** As GNU tar sees it: every name, type, mode, link and byte. */
  const snapshot = () =>
    execFileSync("tar", ["--create", "--sort=name", "--mtime=@0", "--directory", volume.root, "data"], {
      encoding: "latin1",
      maxBuffer: Infinity,
    });

  beforeEach(async () => {
    folder = fs.mkdtempSync(join(tmpdir(), "face-volume-"));
    volume = { name: "volume/one", root: join(folder, "live"), database: "data/face.db" };
    fs.mkdirSync(at("data"), { recursive: true });
    vault = new Vault(new Rclone({}, await ensureRclone()), join(folder, "vault"), folder, {
      progress: () => {},
      keyring: new Keyring([randomBytes(32).toString("base64")]),
    });
  });
  afterEach(() => execFileSync("rm", ["-rf", folder]));

  it("comes back as it was over any other, with its folders, links, modes and names", async () => {
    const outside = join(folder, "outside");
    fs.mkdirSync(outside);
    fs.writeFileSync(join(outside, "a"), "not the volume's");
    const leaf = fc.oneof(
      fc.record({ text: fc.constantFrom("", "one", "two"), mode: fc.constantFrom(0o400, 0o644, 0o755) }),
      fc.record({ target: fc.constantFrom(outside, "a", "\xff/nowhere") }),
    );
    const folderOf = (child) =>
      fc.record({
        children: fc.dictionary(fc.constantFrom(...NAMES), child),
        mode: fc.constantFrom(0o500, 0o2770, 0o755),
      });
    const make = (path: string, node) => {
      if (node.target) return fs.symlinkSync(Buffer.from(node.target, "latin1"), at(path));
      if (node.children) fs.mkdirSync(at(path));
      else put(path, node.text);
      for (const [name, child] of Object.entries(node.children ?? {})) make(`${path}/${name}`, child);
      fs.chmodSync(at(path), node.mode);
    };

    const made = [];
    for (const [index, tree] of (
      await fc.sample(folderOf(fc.oneof(leaf, folderOf(leaf))), { ...SEEDED, numRuns: 8 })
    ).entries()) {
      execFileSync("rm", ["-rf", join(volume.root, "data")]);
      make("data", tree);
      const id = `backup-${index}`;
      const part = await saveVolume(vault, volume, id, { ...FRESH, previous: made.at(-1) });
      made.push({ id, parts: [part], expected: snapshot() });
    }
    for (const { id, parts, expected } of made) {
      await restore(id, parts[0]!);
      assert.ok(snapshot() === expected, id);
    }
    assert.deepEqual(fs.readdirSync(outside), ["a"]);
    assert.equal((await saveVolume(vault, volume, "again", { ...FRESH, previous: made.at(-1) })).copiedBytes, 0);
  });

  it("keeps a file's time, and leaves the database and the keeper's files to others", async () => {
    const others = ["face.db", "face.db-wal", ".face.db-mark", "set-aside"];
    for (const name of [...others, "face.db-export"]) put(`data/${name}`, "then");
    fs.utimesSync(at("data/face.db-export"), 1000, 1000);
    const part = await saveVolume(vault, volume, "one", FRESH);
    for (const name of [...others, "face.db-export"]) put(`data/${name}`, "now");
    await restore("one", part);
    const read = (name: string) => fs.readFileSync(at(`data/${name}`), "utf8");
    assert.deepEqual([others.map(read), read("face.db-export")], [others.map(() => "now"), "then"]);
    assert.equal(fs.statSync(at("data/face.db-export")).mtimeMs, 1_000_000);
  });

  it("gets no file that was spoilt or cut on its way from the vault, and gets it whole the next time", async () => {
    const bytes = randomBytes(2.5 * 2 ** 20);
    fs.writeFileSync(at("data/large"), bytes);
    const part = await saveVolume(vault, volume, "one", FRESH);
    fs.rmSync(at("data/large"));
    const { rclone } = vault;
    const copyEach = rclone.copyEach.bind(rclone);
    const flipAt = (index: number) => (sealed: Buffer) => sealed.with(index, sealed.at(index)! ^ 1);
    for (const spoil of [flipAt(0), flipAt(-1), (sealed: Buffer) => sealed.subarray(0, 3)]) {
      rclone.copyEach = async (from, to, moves) => {
        await copyEach(from, to, moves);
        const file = join(to, moves[0]!.to);
        fs.writeFileSync(file, spoil(fs.readFileSync(file)));
      };
      await assert.rejects(restore("one", part), /"data\/large" is whole in the backup, but did not arrive so/);
      assert.deepEqual(fs.readdirSync(at("data")), []);
    }
    rclone.copyEach = copyEach;
    await restore("one", part);
    assert.ok(fs.readFileSync(at("data/large")).equals(bytes));
  });

  it("is saved while FACE keeps writing to a file, and makes and deletes others", async () => {
    const script =
      "while :; do head -c 50000 /dev/urandom >> log; head -c 900000 /dev/urandom > state; mkdir t; : > t/f; rm -r t; done";
    const writer = spawn("timeout", ["20", "sh", "-c", script], { cwd: join(volume.root, "data") });
    await until("the files", () => fs.existsSync(at("data/state")));
    const part = await saveVolume(vault, volume, "one", FRESH).finally(() => writer.kill());
    await new Promise((done) => writer.on("close", done));
    const log = fs.readFileSync(at("data/log"));
    await restore("one", part);
    const restored = fs.readFileSync(at("data/log"));
    assert.ok(restored.length > 0 && restored.length < log.length && log.subarray(0, restored.length).equals(restored));
  });

  describe("with a thousand small files and a large one", () => {
    const daysAgo = (days: number) => idAt(new Date(Date.now() - days * 86_400_000), "abcd");
    const uploadsOf = (id: string) => fs.globSync(join(vault.dataOf(volume.name, id), "*/*"));
    const saveAfter = (id: string, part: Part, next = daysAgo(0)) =>
      saveVolume(vault, volume, next, { ...FRESH, previous: { id, parts: [part] } });
    const SIZE = 10;

    beforeEach(() => {
      for (let index = 0; index < 1024; index++) put(`data/${index}`, String(index).padStart(SIZE));
      fs.writeFileSync(at("data/large"), randomBytes(2 ** 19));
    });

    it("uploads the small ones in packs, and later only the one that has changed", async () => {
      const first = daysAgo(29);
      const second = daysAgo(0);
      const earlier = await saveVolume(vault, volume, first, FRESH);
      put("data/5", "changed");
      fs.rmSync(at("data/900"));
      const part = await saveAfter(first, earlier, second);
      assert.deepEqual([uploadsOf(first).length, uploadsOf(second).length, part.copiedBytes], [17, 1, 7]);
      const expected = snapshot();
      for (const name of fs.readdirSync(at("data"))) put(`data/${name}`, "later");
      await restore(second, part);
      assert.ok(snapshot() === expected);
    });

    it("stops using a pack that has a deleted file, once the pack is 30 days old", async () => {
      const first = daysAgo(31);
      const earlier = await saveVolume(vault, volume, first, FRESH);
      fs.rmSync(at("data/900"));
      assert.equal((await saveAfter(first, earlier)).copiedBytes, 63 * SIZE);
    });

    it("loses only the files of a damaged pack, and uploads those again", async () => {
      const first = daysAgo(1);
      const part = await saveVolume(vault, volume, first, FRESH);
      const pack = uploadsOf(first).find((file) => fs.statSync(file).size < 2 ** 19)!;
      fs.writeFileSync(pack, fs.readFileSync(pack).reverse());
      assert.equal((await saveAfter(first, part)).copiedBytes, 64 * SIZE);
      for (const name of fs.readdirSync(at("data"))) fs.rmSync(at(`data/${name}`));
      await assert.rejects(restore(first, part), /cannot be read as it was saved/);
      const { count } = await restore(first, part, { skipDamaged: true });
      assert.deepEqual([count, fs.readdirSync(at("data")).length], [64, 961]);
    });
  });

  it("comes back from a listing of backup format 1, which has files under rclone's spelling of their paths", async () => {
    fs.mkdirSync(at("data/in/deep"), { recursive: true });
    for (const name of NAMES.slice(0, -2).filter((other) => !other.includes("\xff"))) put(`data/in/deep/${name}`, name);
    const expected = snapshot();
    const part = await savePart(vault, { name: volume.name, path: volume.root }, "one", FRESH);
    fs.rmSync(at("data/in"), { recursive: true });
    put("data/in", "in the way");
    await restore("one", part);
    assert.ok(snapshot() === expected);
  });

  it("comes back under another user, as in a new namespace of OpenShift, also into a folder that it may not write", async () => {
    fs.mkdirSync(at("data/closed"));
    put("data/closed/a", "then");
    fs.chmodSync(at("data/closed"), 0o500);
    execFileSync("chown", ["-R", "1000650000", volume.root]);
    const part = await saveVolume(vault, volume, "one", FRESH);
    put("data/closed/a", "now");
    put("data/closed/b", "later");
    execFileSync("chown", ["-R", "1000660000", folder]);
    const program = join(folder, "rclone");
    fs.copyFileSync(await ensureRclone(), program);
    vault = new Vault(new Rclone({}, program), vault.root, folder, vault);

    process.seteuid!(1000660000);
    await restore("one", part).finally(() => process.seteuid!(0));
    const { uid } = fs.statSync(at("data/closed/a"));
    assert.deepEqual(
      [fs.readdirSync(at("data/closed")), fs.readFileSync(at("data/closed/a"), "utf8"), uid],
      [["a"], "then", 1000660000],
    );
    assert.equal(fs.statSync(at("data/closed")).mode & 0o777, 0o500);
  });

  it("comes back without a mount that has gone if that was empty, and otherwise only with skipDamaged", async () => {
    const empty = await saveVolume(vault, volume, "one", FRESH);
    put("data/a", "then");
    const filled = await saveVolume(vault, volume, "two", FRESH);
    fs.rmSync(at("data"), { recursive: true });
    assert.equal((await restore("one", empty)).count, 0);
    await assert.rejects(restore("two", filled), /"data\/a"/);
    assert.deepEqual((await restore("two", filled, { skipDamaged: true })).names, ['volume/one: "data/a"']);
  });

  it("takes no path from a listing that leads off the volume", async () => {
    const part = await withInventory((inventory) => {
      inventory.into("entries")({
        key: "data/../../escaped",
        upload: "k",
        size: 0,
        md5: "",
        holder: "",
        plainMd5: "",
        type: "folder",
        sealedWith: vault.keyring.current,
      });
      return writeListing(vault, inventory, volume.name, "one");
    });
    await assert.rejects(restore("one", part), /is not a path on the volume/);
  });
});
