import { servePolicyPack } from "./index.ts";

// Add `rules` or `policies` of your own here: see docs/package.md.
await servePolicyPack({});
