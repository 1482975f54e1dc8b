/** Fields are scalars, so that an object which holds a secret cannot be logged by accident. */
export type Fields = Record<string, string | number | boolean | undefined>;

export type Log = (level: "debug" | "info" | "warn" | "error", msg: string, fields?: Fields) => void;

/** One JSON object on each line of standard output. */
export const log: Log = (level, msg, fields) => {
  process.stdout.write(`${JSON.stringify({ ts: new Date().toISOString(), level, msg, ...fields })}\n`);
};

export function messageOf(error: unknown): string {
  if (error instanceof AggregateError && !error.message) return error.errors.map(messageOf).join("; ");
  return error instanceof Error ? error.message : String(error);
}
