/** `facectl images pin` over many stacks, as installed. */
import { readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { createCa, issueLeaf } from "../lib/pki/certificates.ts";
import { imageTools, startLocalRegistry } from "../test/support/registries.ts";
import { makeFolder } from "./environment.ts";
import { measureCommand } from "./measure.ts";
import type { Row, Sample } from "./row.ts";
import { writeFleet } from "./stacks.ts";

export const pinRow: Row = {
  id: "pin-100",
  work: "`facectl images pin` of 100 stacks that share their images, and of one",
  unit: "ms",
  goal: { atMost: 2 },
  rounds: 11,
  async open() {
    const folder = makeFolder();
    const cwd = makeFolder();
    const ca = await createCa({ commonName: "bench", days: 1 });
    const identity = await issueLeaf(ca, { commonName: "registry", hosts: ["localhost"], days: 1 });
    const { host, stop } = await startLocalRegistry(folder, identity);
    const tools = await imageTools(folder, [host], ca.cert);
    for (const name of ["backend", "frontend", "node", "store"]) await tools.push(`${host}/${name}:1`);
    const [facectl, names] = await writeFleet(cwd, 100, {
      images: { backend: `${host}/backend:1`, frontend: `${host}/frontend:1` },
      nodeImage: `${host}/node:1`,
      objectStore: { bundled: true, image: `${host}/store:1` },
    });
    const unpinned = readFileSync(join(cwd, "shared.yaml"));
    const pin = (stacks: string[]): Promise<Sample> => {
      writeFileSync(join(cwd, "shared.yaml"), unpinned);
      const env = { ...process.env, ...tools.env };
      return measureCommand([process.execPath, facectl, "images", "pin", ...stacks], { cwd, env });
    };
    return {
      ours: () => pin(names),
      baseline: () => pin(names.slice(0, 1)),
      async close() {
        await stop();
        for (const path of [folder, cwd]) rmSync(path, { recursive: true });
      },
    };
  },
};
