import { DatabaseSync } from "node:sqlite";
import type { Envelope } from "./envelope.ts";

/** The metadata database that Litestream replicates. Here it holds lines of text, each sealed. */
export interface Rows {
  /** Returns once the row is committed. */
  add(text: string): void | Promise<void>;
  /** In the order added. Throws if any cannot be opened. */
  list(): string[] | Promise<string[]>;
}

/** The release that migrates has this schema, and the others have 0. */
export const MIGRATED_SCHEMA = 3;

/** Neither the release that migrates nor the later build can convert a row that starts with this. */
export const LEGACY = "legacy:";

export class SchemaError extends Error {}

export function openRows(path: string, envelope: Envelope, schema = 0): Rows {
  const database = new DatabaseSync(path);
  database.exec(`
    PRAGMA busy_timeout = 5000; -- Litestream takes the write lock to checkpoint
    PRAGMA journal_mode = WAL;
    PRAGMA synchronous = NORMAL;
    CREATE TABLE IF NOT EXISTS rows (id INTEGER PRIMARY KEY, sealed BLOB NOT NULL)`);
  const found = Number(database.prepare("PRAGMA user_version").get()?.user_version);
  if (found > schema) throw new SchemaError(`the database has schema ${found}, which a later release wrote`);
  const list = (): string[] => {
    const rows = database.prepare("SELECT sealed FROM rows ORDER BY id").all();
    return rows.map(({ sealed }) => envelope.open(sealed as Uint8Array));
  };
  if (found < schema && list().some((text) => text.startsWith(LEGACY)))
    throw new SchemaError(`a row of the legacy form cannot be migrated to schema ${schema}`);
  if (found < schema) database.exec(`ALTER TABLE rows ADD COLUMN migrated; PRAGMA user_version = ${schema}`);
  return {
    add: (text) => void database.prepare("INSERT INTO rows (sealed) VALUES (?)").run(envelope.seal(text)),
    list,
  };
}
