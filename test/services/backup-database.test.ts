import { describe, it } from "mocha";
import assert from "node:assert/strict";
import { existsSync } from "node:fs";
import { join } from "node:path";
import { DatabaseSync } from "node:sqlite";
import { fetchDatabase } from "../../services/backup/database.ts";
import { chainOf } from "../../services/keeper/chain.ts";
import { folderWith } from "../sandbox/fixtures.ts";

describe("a backup's database, from a stand-in for a replica that has all its files", () => {
  function writeWithLostPage(file: string) {
    const database = new DatabaseSync(file, { defensive: false });
    database.exec("CREATE TABLE a (b); PRAGMA writable_schema = ON; DELETE FROM sqlite_schema");
    database.close();
  }

  for (const [what, download] of [
    ["fails the integrity check", async (file: string) => writeWithLostPage(file)],
    ["Litestream cannot restore", () => Promise.reject(new Error("litestream restore failed: Page 2: never used"))],
  ] as const)
    it(`is not saved if it is one that ${what}, and the error says how to get a new replica`, async () => {
      const chain = async () => chainOf([{ level: 9, min: 1, max: 1 }]);
      const replica = { store: { bucket: "of-etl" }, chain, download };
      const folder = folderWith();
      await assert.rejects(
        fetchDatabase({ replica } as never, { workload: "etl" } as never, join(folder, "draft"), join(folder, "saved")),
        /replica of etl gives no sound database: [^]*never used.*move the objects out of bucket of-etl/,
      );
      assert.ok(!existsSync(join(folder, "saved", "face.db")));
    });
});
