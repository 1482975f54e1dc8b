/** A run's output: JSON lines, which whoever started the run reads from its log. */
import type { Line } from "../../lib/kube/run-pod.ts";

/** Resolves once the line is written. A pipe takes a long line in parts, and an exit would cut it off. */
export function say(line: Line): Promise<unknown> {
  return new Promise((done) =>
    process.stdout.write(`${JSON.stringify({ ts: new Date().toISOString(), ...line })}\n`, done),
  );
}

export function progress(msg: string): void {
  void say({ msg });
}
