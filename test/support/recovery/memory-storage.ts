/** A stand-in for rclone and two S3 stores, in memory. Local folders are real. */
import { existsSync, mkdirSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { isRemote, NotFound, type Move, type Storage } from "../../../services/backup/storage.ts";
import { md5, type StoredObject } from "./facts.ts";

export type Store = "store" | "vault";
export type MemoryObject = StoredObject & { etag: string; modified: number };

export class MemoryStores {
  /** By `bucket/key`. */
  readonly objects: Record<Store, Map<string, MemoryObject>> = { store: new Map(), vault: new Map() };
  readonly buckets: Record<Store, Set<string>> = { store: new Set(), vault: new Set() };
  #clock = 0;

  put(store: Store, path: string, object: StoredObject) {
    if (!this.buckets[store].has(path.split("/")[0]!)) throw new NotFound("NoSuchBucket");
    this.objects[store].set(path, { ...object, etag: md5(object.bytes), modified: ++this.#clock });
  }

  /** `request` is awaited before each request to a store, and rejects to fail it. It gives false to lose an upload. */
  open(request: (store: Store, isUpload?: boolean) => Promise<boolean>): Storage {
    const place = (path: string) => [path.startsWith("vault:") ? "vault" : "store", path.split(":")[1]!] as const;
    const reach = async (path: string) => isRemote(path) && request(place(path)[0]);
    const read = (path: string, key: string): MemoryObject | undefined => {
      if (isRemote(path)) return this.objects[place(path)[0]].get(`${place(path)[1]}/${key}`);
      const bytes = existsSync(join(path, key)) ? readFileSync(join(path, key)) : undefined;
      return bytes && { bytes, etag: md5(bytes), modified: 0 };
    };
    const each = async <T>(path: string, keys: readonly string[], of: (object: MemoryObject) => T) => {
      if (keys.length > 0) await reach(path);
      return new Map(keys.flatMap((key) => (read(path, key) ? [[key, of(read(path, key)!)] as const] : [])));
    };
    const copy = async (from: string, to: string, moves: readonly Move[], withMetadata = false) => {
      const objects = await each(
        from,
        moves.map((move) => move.from),
        (object) => object,
      );
      for (const move of moves.filter((candidate) => objects.has(candidate.from))) {
        const { bytes, tag } = objects.get(move.from)!;
        if (!isRemote(to)) {
          mkdirSync(dirname(join(to, move.to)), { recursive: true });
          writeFileSync(join(to, move.to), bytes);
        } else if (await request(place(to)[0], true))
          this.put(place(to)[0], `${place(to)[1]}/${move.to}`, { bytes, tag: withMetadata ? tag : move.metadata?.tag });
      }
    };
    return {
      list: async (path, onObject) => {
        await reach(path);
        if (!isRemote(path) && !existsSync(path)) return false;
        const [store, folder] = place(path);
        const keys = isRemote(path)
          ? [...this.objects[store].keys()].flatMap((key) =>
              key.startsWith(`${folder}/`) ? key.slice(folder.length + 1) : [],
            )
          : readdirSync(path);
        for (const key of keys) {
          const { bytes, etag, modified } = read(path, key)!;
          onObject({ key, size: bytes.length, md5: etag, modified, isArchived: false });
        }
        return !isRemote(path) || this.buckets[store].has(folder.split("/")[0]!);
      },
      copy: (from, to, keys, { withMetadata } = {}) =>
        copy(
          from,
          to,
          keys.map((key) => ({ from: key, to: key })),
          withMetadata,
        ),
      copyEach: copy,
      lockOf: (path) => reach(path).then(() => undefined),
      delete: async (path, keys) => {
        for (const key of keys) {
          if (await reach(path)) this.objects[place(path)[0]].delete(`${place(path)[1]}/${key}`);
          else rmSync(join(path, key), { force: true });
        }
      },
      hash: (path, keys) => each(path, keys, ({ bytes }) => md5(bytes)),
      metadata: (path, keys) => each(path, keys, ({ tag }) => (tag ? { tag } : {}) as Record<string, string>),
      makeBucket: async (path) => {
        await reach(path);
        this.buckets[place(path)[0]].add(place(path)[1].split("/")[0]!);
      },
    };
  }
}
