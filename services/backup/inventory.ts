/** Lists of objects, compared in a temporary database, so that memory does not grow with their number. */
import { appendFileSync, createReadStream, existsSync, writeFileSync } from "node:fs";
import { createInterface } from "node:readline";
import { DatabaseSync, type SQLInputValue } from "node:sqlite";
import type { Readable } from "node:stream";
import { createGunzip, gzipSync } from "node:zlib";
import { hashFile } from "./chunks.ts";
import type { Entry } from "./entry.ts";

/**
 * How an entry compares with what is live. `differs` would overwrite something and `absent` would not, and `damaged`
 * cannot be brought back. `failed` was copied, and did not arrive whole. An object of the vault may be `archived`.
 */
export type State = "same" | "differs" | "absent" | "failed" | "damaged" | "archived";

export type Row = Entry & { state?: State };

const COMMON_COLUMNS = ["key", "size", "md5"] as const;
const FILE_COLUMNS = [
  ...COMMON_COLUMNS,
  "upload",
  "version",
  "plainMd5",
  "type",
  "mode",
  "modified",
  "target",
] as const;

/** `entries` is a listing; `stored` what the vault has of a part, by `holder/upload`; and `live` a bucket or a folder. */
const COLUMNS = {
  entries: [...FILE_COLUMNS, "holder", "uploadSize", "offset", "etag", "sealedWith", "metadata", "state"],
  stored: [...COMMON_COLUMNS, "holder", "version", "state"],
  live: FILE_COLUMNS,
} as const;
type Table = keyof typeof COLUMNS;

/** The most rows in one batch, since rclone keeps a whole list of files in memory. */
const BATCH = 5000;

/** Finds an entry's object in the vault. An empty hash matches, since a store may list none. */
const STORED = `SELECT 1 FROM stored WHERE stored.key = entries.holder || '/' || entries.upload
  AND stored.size = ifnull(entries.uploadSize, entries.size)
  AND stored.md5 IN ('', entries.md5, ifnull(entries.etag, ''))`;

/** An SQL condition that holds for an entry whose bytes the vault has, and can give now. */
export const IS_READABLE = `(entries.holder = '' OR EXISTS (${STORED} AND stored.state IS NULL))`;
export const IS_ARCHIVED = `EXISTS (${STORED} AND stored.state = 'archived')`;
/** An SQL condition that holds for a row of `live` that has no entry. */
export const IS_UNLISTED = "key NOT IN (SELECT key FROM entries)";

export class Inventory {
  /** With no name, SQLite keeps it in a temporary file once it outgrows its cache. */
  readonly #database = new DatabaseSync("");
  /** The listing that `entries` was last filled from, if that could be read. */
  loadedFile?: string;

  constructor() {
    const tables = Object.entries(COLUMNS).map(
      ([name, columns]) => `CREATE TABLE ${name} (${columns.join()}, PRIMARY KEY (key)) WITHOUT ROWID;`,
    );
    this.#database.exec(`PRAGMA journal_mode = OFF; BEGIN; ${tables.join("")}`);
  }

  /** Gives the function that adds a row, or replaces the one with its key. */
  into(table: Table): (row: Partial<Row>) => void {
    const columns = COLUMNS[table];
    const insert = this.#database.prepare(`INSERT OR REPLACE INTO ${table} VALUES (${columns.map(() => "?").join()})`);
    return (row) => void insert.run(...columns.map((column) => row[column] ?? null));
  }

  run(sql: string, ...values: SQLInputValue[]): void {
    this.#database.prepare(sql).run(...values);
  }

  setState(key: string, state: State): void {
    this.run("UPDATE entries SET state = ? WHERE key = ?", state, key);
  }

  /** The first rows of `table` for which `where` holds. */
  first(limit: number, table: Table, where: string, ...values: SQLInputValue[]): Row[] {
    const rows = this.#database
      .prepare(`SELECT * FROM ${table} WHERE ${where} ORDER BY key LIMIT ${limit}`)
      .all(...values);
    for (const row of rows as Record<string, unknown>[]) for (const column of COLUMNS[table]) row[column] ??= undefined;
    return rows as never;
  }

  /** Gives all the rows for which `where` holds, in batches. The table may change between batches. */
  *batches(table: Table, where: string, ...values: SQLInputValue[]): Generator<Row[]> {
    for (let after: string | undefined = ""; after !== undefined;) {
      const rows = this.first(BATCH, table, `key > ? AND (${where})`, after, ...values);
      if (rows.length > 0) yield rows;
      after = rows[BATCH - 1]?.key;
    }
  }

  *rows(table: Table, where: string, ...values: SQLInputValue[]): Generator<Row> {
    for (const batch of this.batches(table, where, ...values)) yield* batch;
  }

  /** The entries with bytes for which `where` holds, in batches that each have one holder. */
  *batchesByHolder(where: string): Generator<[holder: string, entries: Row[]]> {
    const holders = this.#database
      .prepare(`SELECT DISTINCT holder FROM entries WHERE holder <> '' AND (${where})`)
      .all();
    for (const holder of holders.map((row) => String(row.holder)))
      for (const batch of this.batches("entries", `holder = ? AND (${where})`, holder)) yield [holder, batch];
  }

  total(table: Table, where: string, ...values: SQLInputValue[]): { objects: number; bytes: number } {
    const sql = `SELECT count(*) AS objects, ifnull(sum(size), 0) AS bytes FROM ${table} WHERE ${where}`;
    return { ...this.#database.prepare(sql).get(...values) } as { objects: number; bytes: number };
  }

  /** Replaces `entries` with a listing. If the file is absent or has another hash, it leaves none and gives false. */
  async load(file: string, sha256: string, parse: (line: string) => Entry): Promise<boolean> {
    this.run("DELETE FROM entries");
    this.loadedFile = undefined;
    if (!existsSync(file) || (await hashFile("sha256", file)) !== sha256) return false;
    const add = this.into("entries");
    for await (const line of createInterface(createReadStream(file).compose<Readable>(createGunzip())))
      add(parse(line));
    this.loadedFile = file;
    return true;
  }

  /** Writes `entries` as JSON lines, gzipped. */
  save(file: string, lineOf: (entry: Entry) => string): void {
    writeFileSync(file, gzipSync(""));
    for (const batch of this.batches("entries", "1"))
      appendFileSync(file, gzipSync(batch.map(lineOf).join(""), { level: 1 }));
  }

  close(): void {
    this.#database.close();
  }
}

export async function withInventory<T>(
  use: (inventory: Inventory) => Promise<T>,
  inventory = new Inventory(),
): Promise<T> {
  try {
    return await use(inventory);
  } finally {
    inventory.close();
  }
}

export function keysOf(rows: readonly Row[]): string[] {
  return rows.map(({ key }) => key);
}

export function uploadsOf(rows: readonly Row[]): string[] {
  return [...new Set(rows.map(({ upload }) => upload))];
}
