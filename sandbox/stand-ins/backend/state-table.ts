/** The later build's rows. They are one sealed object in the appfs root, and a `face.db` is imported into that once. */
import { existsSync } from "node:fs";
import { DatabaseSync } from "node:sqlite";
import type { Appfs } from "./appfs.ts";
import type { Envelope } from "./envelope.ts";
import { LEGACY, type Rows } from "./rows.ts";

const TABLE = "var/lib/kv";

export async function openStateTable(
  appfs: Appfs,
  envelope: Envelope,
  legacyPath: string,
  log: (line: string) => void,
): Promise<Rows> {
  const stored = await appfs.read(TABLE).catch((error: unknown) => {
    if (!/answered 404|ENOENT/.test(String(error))) throw error;
  });
  let rows = stored ? (JSON.parse(envelope.open(stored)) as string[]) : [];
  const commit = async (next: string[]): Promise<void> => {
    await appfs.write(TABLE, envelope.seal(JSON.stringify(next)));
    rows = next;
  };
  try {
    if (!stored && existsSync(legacyPath)) await commit(readLegacy(legacyPath, envelope));
  } catch (error) {
    log(`Legacy face.db: ${(error as Error).message}`);
  }
  let writing = Promise.resolve();
  return {
    add: (text) => (writing = writing.catch(() => undefined).then(() => commit([...rows, text]))),
    list: () => rows,
  };
}

function readLegacy(path: string, envelope: Envelope): string[] {
  const database = new DatabaseSync(path, { readOnly: true });
  try {
    const rows = database.prepare("SELECT sealed FROM rows ORDER BY id").all();
    const texts = rows.map(({ sealed }) => envelope.open(sealed as Uint8Array));
    if (texts.some((text) => text.startsWith(LEGACY))) throw new Error("a row of the legacy form cannot be read");
    return texts;
  } finally {
    database.close();
  }
}
