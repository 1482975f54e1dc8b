/**
 * The vault: the folder of the second store that holds an installation's backups.
 *
 *     backups/<id>/started              written first
 *     backups/<id>/<part>.jsonl.gz      each object of a part, and the backup that holds its bytes
 *     backups/<id>/manifest.json        written last
 *     backups/<id>/damaged.json         the objects that a download has shown to be bad
 *     data/<part>/<id>/<key>            the bytes that backup <id> uploaded
 */
import { randomUUID } from "node:crypto";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { messageOf } from "../../lib/process/log.ts";
import { Inventory } from "./inventory.ts";
import type { Rclone } from "./rclone.ts";

/** No backup has this id. */
const PROBE = "probe";

export class Vault {
  readonly rclone: Rclone;
  /** Such as `vault:bucket/prefix`. */
  readonly root: string;
  readonly scratch: string;

  constructor(rclone: Rclone, root: string, scratch: string) {
    [this.rclone, this.root, this.scratch] = [rclone, root, scratch];
  }

  dataOf(part: string, holder?: string): string {
    return `${this.root}/data/${part}${holder ? `/${holder}` : ""}`;
  }

  fileOf(id: string, name: string): string {
    return `${this.root}/backups/${id}/${name}`;
  }

  /** Gives a path in the scratch folder that nothing has yet. */
  temporary(): string {
    return join(this.scratch, randomUUID());
  }

  async write(id: string, name: string, text: string): Promise<void> {
    const file = this.temporary();
    writeFileSync(file, text);
    await this.upload(file, id, name);
  }

  upload(file: string, id: string, name: string): Promise<void> {
    return this.rclone.run(["copyto", file, this.fileOf(id, name), "--no-check-dest"]);
  }

  /** Only a refusal by the store shows that it is not. */
  async isWritable(): Promise<boolean> {
    try {
      await this.write(PROBE, PROBE, "");
    } catch (error) {
      if (/StatusCode: 403|AccessDenied/.test(messageOf(error))) return false;
      throw error;
    }
    await this.rclone.run(["deletefile", this.fileOf(PROBE, PROBE)]).catch(() => undefined);
    return true;
  }

  async withInventory<T>(use: (inventory: Inventory) => Promise<T>): Promise<T> {
    const inventory = new Inventory(this.scratch);
    try {
      return await use(inventory);
    } finally {
      inventory.close();
    }
  }

  /** Fills the table `stored` with the objects of a part, but for those that are known to be `damaged`. */
  async takeStock(inventory: Inventory, part: string, damaged: readonly string[]): Promise<void> {
    await this.rclone.list(this.dataOf(part), inventory.into("stored"));
    for (const path of damaged.filter((own) => own.startsWith(`${part}/`)))
      inventory.run("DELETE FROM stored WHERE key = ?", path.slice(part.length + 1));
  }
}

export function listingOf(part: string): string {
  return `${part}.jsonl.gz`;
}
