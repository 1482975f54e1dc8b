/** The database on the pod's volume: its files, Litestream's beside them, and the keeper's mark. */
import { spawnSync } from "node:child_process";
import { existsSync, mkdirSync, readdirSync, readFileSync, renameSync, rmSync, writeFileSync } from "node:fs";
import { basename, dirname, join } from "node:path";
import { DatabaseSync } from "node:sqlite";
import { nameOf, newestOf, parseName, type LtxFile } from "./chain.ts";

export interface Mark {
  /** Tells this file from every other copy of the database. */
  id: string;
  /** A transaction that the file is known to have. */
  txid: number;
  /** It is `fresh` until FACE may first open the file, and `closed` while the replica is known to have all of it. */
  state: "fresh" | "open" | "closed";
  /** The fingerprints of the envelope keys that the file's last pod had. */
  keys: string[];
}

/** This locks the database and kills itself. A clean close would empty the WAL, and cost Litestream a full copy. */
const TAKE_DATABASE = `
new (require("node:sqlite").DatabaseSync)(process.argv[1]).exec("PRAGMA locking_mode = EXCLUSIVE; BEGIN EXCLUSIVE");
process.kill(process.pid, "SIGKILL");`;

/** FACE's writes may wait this long for the keeper, as they may for Litestream. */
const BUSY_MS = 1000;

export class LocalDatabase {
  readonly path: string;
  /** Where a restore goes until it is complete. */
  readonly draft: string;
  readonly #mark: string;
  readonly #history: string;
  #lock: DatabaseSync | undefined;

  constructor(path: string) {
    const beside = (suffix: string): string => join(dirname(path), `.${basename(path)}-${suffix}`);
    this.path = path;
    this.draft = beside("draft");
    this.#mark = beside("mark");
    this.#history = beside("litestream");
  }

  get exists(): boolean {
    return existsSync(this.path);
  }

  /** Whether any process, in any container, has the database open. */
  get isInUse(): boolean {
    return spawnSync(process.execPath, ["-e", TAKE_DATABASE, this.path]).signal !== "SIGKILL";
  }

  /** Gives false while another pod's keeper has the volume. The lock is the kernel's, and ends with this process. */
  tryLock(): boolean {
    mkdirSync(dirname(this.path), { recursive: true });
    this.#lock ??= new DatabaseSync(`${this.#mark}.lock`);
    try {
      if (!this.#lock.isTransaction) this.#lock.exec("BEGIN EXCLUSIVE");
      return true;
    } catch (error) {
      if (String(error).includes("database is locked")) return false;
      throw error;
    }
  }

  /** Keeps SQLite from reusing the write-ahead log, if there is one, until the function that it gives is called. */
  holdLog(): () => void {
    if (!this.exists) return () => undefined;
    const database = new DatabaseSync(this.path, { readOnly: true, timeout: BUSY_MS });
    // In any other mode, a reader would block FACE's writes.
    if (database.prepare("PRAGMA journal_mode").get()?.journal_mode === "wal")
      database.exec("BEGIN; SELECT count(*) FROM sqlite_schema");
    return () => database.close();
  }

  /** Merges the write-ahead log into the database. The next Litestream to start then copies every page. */
  emptyLog(): void {
    if (!existsSync(`${this.path}-wal`)) return;
    const database = new DatabaseSync(this.path, { timeout: BUSY_MS });
    try {
      // The first checkpoint does most of the work, and lets FACE write meanwhile.
      database.exec("PRAGMA wal_checkpoint(PASSIVE)");
      if (database.prepare("PRAGMA wal_checkpoint(TRUNCATE)").get()?.busy)
        throw new Error("A long transaction keeps the database's write-ahead log from being emptied.");
    } finally {
      database.close();
    }
  }

  /** Gives the mark, or undefined without a database. `txid` omits writes that Litestream has not seen. */
  read(): (Partial<Mark> & Pick<Mark, "txid">) | undefined {
    if (!this.exists) return undefined;
    const mark = this.readMark();
    return { ...mark, txid: Math.max(mark?.txid ?? 0, newestOf(this.transactions())) };
  }

  /** A keeper leaves its mark even where FACE makes no database. */
  readMark(): Mark | undefined {
    return existsSync(this.#mark) ? (JSON.parse(readFileSync(this.#mark, "utf8")) as Mark) : undefined;
  }

  mark(mark: Mark): void {
    writeFileSync(`${this.#mark}.new`, JSON.stringify(mark), { flush: true });
    renameSync(`${this.#mark}.new`, this.#mark);
  }

  /** The level 0 files that Litestream still has here: the newest, and all that it has not compacted. */
  transactions(): LtxFile[] {
    const folder = join(this.#history, "ltx", "0");
    return existsSync(folder) ? readdirSync(folder).flatMap((name) => parseName(0, name)) : [];
  }

  pathOf(transaction: LtxFile): string {
    return join(this.#history, "ltx", "0", nameOf(transaction));
  }

  /** Deletes Litestream's local files. It then continues the replica's numbering, with a copy of every page. */
  forgetHistory(): void {
    rmSync(this.#history, { recursive: true, force: true });
  }

  clearDraft(): void {
    for (const suffix of ["", ".tmp", "-wal", "-shm"]) rmSync(this.draft + suffix, { force: true });
  }

  /** Moves the database into a folder of its own, and deletes no row. Gives that folder, if there was a database. */
  setAside(name: string): string | undefined {
    const folder = join(dirname(this.path), "set-aside", name);
    const existed = this.exists;
    // The database goes first: without its write-ahead log it would still open, on an older state.
    for (const piece of ["", "-wal", "-shm", "-journal"].map((suffix) => this.path + suffix).filter(existsSync)) {
      mkdirSync(folder, { recursive: true });
      renameSync(piece, join(folder, basename(piece)));
    }
    this.forgetHistory();
    return existed ? folder : undefined;
  }
}
