import type { RootHookObject } from "mocha";
import { readFileSync } from "node:fs";
import { rm } from "node:fs/promises";
import { basename, join } from "node:path";
import { isRunning, SUPERVISOR_LOG } from "../../../sandbox/cluster/lifecycle.ts";
import { type Sandbox, startSandbox, stopSandbox } from "../../../sandbox/sandbox.ts";

const OWN = join(import.meta.dirname, "..", "..", "..", ".sandbox", "e2e");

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

/** Starts the run's one sandbox, unless FACE_E2E_SANDBOX names the state folder of one to use and to leave running. */
export async function mochaGlobalSetup() {
  if (!process.env.FACE_E2E_SANDBOX) {
    await discardOwn(); // an interrupted run leaves its sandbox behind
    process.env.FACE_E2E_SANDBOX = OWN;
  }
  await startSandbox(process.env.FACE_E2E_SANDBOX);
}

export async function mochaGlobalTeardown() {
  const node = join(process.env.FACE_E2E_SANDBOX!, "node");
  if (!isRunning(node)) console.error(`The sandbox ended early:\n${readFileSync(join(node, SUPERVISOR_LOG), "utf8")}`);
  if (process.env.FACE_E2E_SANDBOX === OWN) await discardOwn();
}

let beganAt = 0;

/** Each of mocha's workers attaches to it. In a parallel run these hooks go around each file, and print its time. */
export const mochaHooks: RootHookObject = {
  async beforeAll() {
    beganAt = Date.now();
    running ??= await startSandbox(process.env.FACE_E2E_SANDBOX!);
  },
  afterAll() {
    const file = this.test?.parent?.suites[0]?.file;
    if (file && process.env.MOCHA_WORKER_ID)
      console.log(`${basename(file)}: ${Math.round((Date.now() - beganAt) / 1000)} s`);
  },
};
