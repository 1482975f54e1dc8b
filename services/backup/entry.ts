/** One object, file, folder or link of a part, and its line in the part's listing. */
import { partName } from "../../model/face/backup/part-name.ts";
import { TAG_BYTES, type Keyring } from "./keyring.ts";

export interface Entry {
  /** Its key in the live bucket, or its path on the volume. A path has one character for each byte. */
  key: string;
  /** The id of the backup in whose folder its bytes are. A folder and a link have no bytes, and so no holder. */
  holder: string;
  /** The name of its upload in that folder. Small encrypted files may share one. */
  upload: string;
  /** The number of its own bytes. */
  size: number;
  /** The size of an encrypted upload. */
  uploadSize?: number;
  /** Where its bytes begin in the upload, once that is decrypted. */
  offset?: number;
  /** The MD5 of the upload. */
  md5: string;
  /** What the vault listed as its hash after the upload, if that was not `md5`. An ETag is only sometimes an MD5. */
  etag?: string;
  /** The fingerprint of the envelope key, if it is encrypted. */
  sealedWith?: string;
  /** The MD5 of the unencrypted bytes. It is undefined if the keyring lacks the entry's key. */
  plainMd5?: string;
  /** The live object's hash and time, as listed. While they stay the same, it is not copied again. */
  version?: string;
  /** An encrypted object's content type and user metadata, as JSON. */
  metadata?: string;
  /** This field and those below are only for a volume. */
  type?: "folder" | "link";
  mode?: number;
  /** The modification time, in epoch milliseconds. */
  modified?: number;
  /** A link's target, with one character for each byte. */
  target?: string;
}

/** An entry's line in the listing. If it is encrypted, the line describes its upload, and `sealed` has the rest. */
type Line = Pick<Entry, "key" | "holder" | "size" | "md5" | "etag" | "sealedWith" | "version"> & { sealed?: string };

export function formatLine(entry: Entry, keyring: Keyring): string {
  const { upload, holder, uploadSize, md5, etag, sealedWith, ...rest } = entry;
  const line: Line = { key: upload, holder, size: uploadSize ?? rest.size, md5, etag, sealedWith };
  if (sealedWith) line.sealed = keyring.sealText(sealedWith, JSON.stringify(rest), contextOf(line));
  else line.version = rest.version;
  // Node's readline also ends a line at U+2028 and U+2029, so they are escaped.
  return `${JSON.stringify(line).replace(/[\u2028\u2029]/g, (end) => `\\u${end.charCodeAt(0).toString(16)}`)}\n`;
}

/** `part` is the part's name. An entry that the keyring cannot decrypt stands for its whole upload. */
export function parseLine(text: string, part: string, keyring: Keyring): Entry {
  const line = JSON.parse(text) as Line;
  const { key: upload, holder, size, md5, etag, sealedWith, version, sealed } = line;
  if (!sealedWith) {
    const key = isVolume(part) ? Buffer.from(decodeKey(upload)).toString("latin1") : upload;
    return { key, holder, upload, size, md5, etag, version, plainMd5: md5 };
  }
  const entry = { key: upload, holder, upload, size: size - TAG_BYTES, uploadSize: size, md5, etag, sealedWith };
  if (!keyring.has(sealedWith)) return entry;
  return { ...entry, ...(JSON.parse(keyring.openText(sealedWith, sealed ?? "", contextOf(line))) as object) };
}

/** Names an entry and its part, for a message. */
export function nameOf(part: string, { key }: Pick<Entry, "key">): string {
  return `${part}: ${JSON.stringify(isVolume(part) ? Buffer.from(key, "latin1").toString() : key)}`;
}

function contextOf({ key, holder, size, md5 }: Line): string {
  return [holder, key, size, md5].join(" ");
}

function isVolume(part: string): boolean {
  return part.startsWith(partName("volume", ""));
}

/** Backup format 1 has a volume's files under rclone's spelling, in which a control character is its symbol, such as ␊. */
function decodeKey(key: string): string {
  return key.replace(/[␁-␟␡]/g, (symbol) =>
    symbol === "␡" ? "\x7f" : String.fromCharCode(symbol.charCodeAt(0) - 0x2400),
  );
}
