/** What backups need of the stores. A path is `remote:bucket/folder` or a local folder, and a key is relative to it. */

export interface Listed {
  key: string;
  size: number;
  /** Empty where the store knows none, as for some objects that were uploaded in parts. */
  md5: string;
  /** In milliseconds. */
  modified: number;
  /** It is in a storage class that cannot be read at once, such as Glacier. */
  isArchived: boolean;
}

export interface CopyOptions {
  /** Whether each object's content type and user metadata go with it. */
  withMetadata?: boolean;
  /** Is told now and then how much has been copied. */
  onBytes?: (bytes: number) => void;
}

/** The bucket or the folder does not exist. */
export class NotFound extends Error {}

export function unlessNotFound(error: unknown): false {
  if (!(error instanceof NotFound)) throw error;
  return false;
}

export function isRemote(path: string): boolean {
  return !path.startsWith("/");
}

/** Each method that takes keys passes over one that does not exist, and rejects for any other failure. */
export interface Storage {
  /** Gives every object below `path`, one by one. False if there is no such bucket or folder. */
  list(path: string, onObject: (object: Listed) => void): Promise<boolean>;
  copy(from: string, to: string, keys: readonly string[], options?: CopyOptions): Promise<void>;
  delete(path: string, keys: readonly string[]): Promise<void>;
  /** Reads every byte, and gives each object's MD5 by its key. `skipUnreadable` passes over one whose download fails. */
  hash(path: string, keys: readonly string[], skipUnreadable?: boolean): Promise<Map<string, string>>;
  /** Gives the metadata of each object by its key, without what a copy changes. */
  metadata(path: string, keys: readonly string[]): Promise<Map<string, Record<string, string>>>;
  makeBucket(path: string): Promise<void>;
}
