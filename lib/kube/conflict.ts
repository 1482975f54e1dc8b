import { setTimeout as sleep } from "node:timers/promises";
import { hasStatus } from "./client.ts";

const ATTEMPTS = 10;

/** Runs `write` again while the API server says that someone else wrote first. `write` must read what it changes. */
export async function retryOnConflict<T>(write: () => Promise<T>): Promise<T> {
  for (let attempt = 1; ; attempt++) {
    try {
      return await write();
    } catch (error) {
      if (!hasStatus(error, 409) || attempt === ATTEMPTS) throw error;
      await sleep(Math.random() * 10 * attempt);
    }
  }
}
