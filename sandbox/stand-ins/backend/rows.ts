import { DatabaseSync } from "node:sqlite";
import type { Envelope } from "./envelope.ts";

/** The metadata database that Litestream replicates. Here it holds lines of text, each sealed. */
export interface Rows {
  /** Returns once the row is committed. */
  add(text: string): void;
  /** In the order added. Throws if any cannot be opened. */
  list(): string[];
}

export function openRows(path: string, envelope: Envelope): Rows {
  const database = new DatabaseSync(path);
  database.exec(`
    PRAGMA busy_timeout = 5000; -- Litestream takes the write lock to checkpoint
    PRAGMA journal_mode = WAL;
    PRAGMA synchronous = NORMAL;
    CREATE TABLE IF NOT EXISTS rows (id INTEGER PRIMARY KEY, sealed BLOB NOT NULL)`);
  return {
    add: (text) => void database.prepare("INSERT INTO rows (sealed) VALUES (?)").run(envelope.seal(text)),
    list() {
      const rows = database.prepare("SELECT sealed FROM rows ORDER BY id").all();
      return rows.map(({ sealed }) => envelope.open(sealed as Uint8Array));
    },
  };
}
