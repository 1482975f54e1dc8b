import type { RootHookObject } from "mocha";
import { rm } from "node:fs/promises";
import { join } from "node:path";
import { type Sandbox, startSandbox, stopSandbox } from "../../../sandbox/sandbox.ts";

/** Set FACE_E2E_SANDBOX to a state folder to use that sandbox, and to leave it running. */
const borrowed = process.env.FACE_E2E_SANDBOX;
const OWN = join(import.meta.dirname, "..", "..", "..", ".sandbox", "e2e");
/** A first run builds Pulumi. */
const START_TIMEOUT_MS = 45 * 60_000;

let running: Sandbox | undefined;

/** The one sandbox of this test run. Call it in a test or a hook, not while a file loads. */
export function sandbox(): Sandbox {
  if (!running) throw new Error("No sandbox is running: give mocha --require test/e2e/harness/sandbox.ts.");
  return running;
}

async function discardOwn(): Promise<void> {
  await stopSandbox(OWN);
  await rm(OWN, { recursive: true, force: true });
}

export const mochaHooks: RootHookObject = {
  async beforeAll(this: Mocha.Context) {
    this.timeout(START_TIMEOUT_MS);
    if (!borrowed) await discardOwn(); // an interrupted run leaves its sandbox behind
    running = await startSandbox(borrowed || OWN);
  },
  async afterAll(this: Mocha.Context) {
    this.timeout(120_000);
    if (!borrowed) await discardOwn();
  },
};
