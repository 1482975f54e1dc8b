import { BACKUP_FORMAT, type Part } from "../../model/face/backup/manifest.ts";

/** The text of a manifest that says nothing but its parts. */
export function manifestOf(id: string, parts: Part[]) {
  const rest = { kind: "regular", startedAt: "", endedAt: "", writersStopped: false, image: "", tenant: "", keys: [] };
  return JSON.stringify({ format: BACKUP_FORMAT, id, parts, ...rest });
}
