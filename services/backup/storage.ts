/** What backups need of the stores. A path is `remote:bucket/folder` or a local folder, and a key is relative to it. */

export interface Listed {
  key: string;
  size: number;
  /** Its ETag, which under SSE-KMS only looks like an MD5. It is empty for some objects that were uploaded in parts. */
  md5: string;
  /** The modification time, in epoch milliseconds. */
  modified: number;
  /** Whether it is in a storage class that cannot be read at once, such as Glacier. */
  isArchived: boolean;
}

export interface CopyOptions {
  /** Whether each object's content type and user metadata go with it. */
  withMetadata?: boolean;
  /** This is called now and then with the number of bytes copied so far. */
  onBytes?: (bytes: number) => void;
}

/** One object to copy, with its name on each side. */
export interface Move {
  from: string;
  to: string;
  metadata?: Record<string, string>;
}

/** A larger object is uploaded in parts, and the store then checks no hash of the whole. */
export const SINGLE_UPLOAD_BYTES = 200 * 2 ** 20;

/** The bucket or the folder does not exist. */
export class NotFound extends Error {}

/** The store refuses the request: the login may not make it, or the object is locked. */
export class Denied extends Error {}

/**
 * The store refuses an upload for its checksum. A copy between stores sends the source's ETag as the MD5, which is
 * wrong under SSE-KMS. For an object without an ETag it sends no checksum, which Object Lock does not allow.
 */
export class ChecksumRefused extends Error {}

export function unlessDenied(error: unknown): false {
  if (!(error instanceof Denied)) throw error;
  return false;
}

export function isRemote(path: string): boolean {
  return !path.startsWith("/");
}

/** Each method that takes keys passes over one that does not exist, and rejects for any other failure. */
export interface Storage {
  /** Reports every object below `path`, perhaps twice. It gives false if there is no such bucket or folder. */
  list(path: string, onObject: (object: Listed) => void): Promise<boolean>;
  copy(from: string, to: string, keys: readonly string[], options?: CopyOptions): Promise<void>;
  copyEach(from: string, to: string, moves: readonly Move[]): Promise<void>;
  delete(path: string, keys: readonly string[]): Promise<void>;
  /** Reads every byte, and gives each object's MD5 by its key. `skipUnreadable` passes over one whose download fails. */
  hash(path: string, keys: readonly string[], skipUnreadable?: boolean): Promise<Map<string, string>>;
  /** Gives the metadata of each object by its key, without what a copy changes. */
  metadata(path: string, keys: readonly string[]): Promise<Map<string, Record<string, string>>>;
  /** Describes an object's Object Lock, as `a legal hold` or `a retention until <time>`, if it has one. */
  lockOf(path: string, key: string): Promise<string | undefined>;
  makeBucket(path: string): Promise<void>;
}
