import { isRecord } from "../values/json.ts";
import { valueAt } from "../values/problem.ts";
import { parseQuantity } from "../values/quantity.ts";

/** Whether `live` has every value of `desired`. It may have more fields, which are defaults, but no more entries. */
export function covers(live: unknown, desired: unknown, isAmount = false): boolean {
  if (Array.isArray(desired)) {
    // Stakater's Reloader restarts a pod by adding a variable, so such variables are ignored.
    const entries = Array.isArray(live)
      ? live.filter((entry) => !String(valueAt(entry, ["name"])).startsWith("STAKATER_"))
      : [];
    return entries.length === desired.length && desired.every((entry, index) => covers(entries[index], entry));
  }
  if (isRecord(desired)) {
    const fields = isRecord(live) ? live : {};
    return Object.entries(desired).every(([key, value]) =>
      covers(fields[key], value, isAmount || key === "resources" || key === "sizeLimit"),
    );
  }
  // The server drops empty values, and respells 1000m as 1.
  if (desired === undefined || live === desired) return true;
  if (live === undefined) return desired === "";
  return isAmount && typeof live === "string" && parseQuantity(live) === parseQuantity(desired as string);
}
