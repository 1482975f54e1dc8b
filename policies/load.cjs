// The cache is that of lib/compile-cache.ts. With it switched on this early, Node need not load its TypeScript parser.
require("node:module").enableCompileCache(`${module.path}/../node_modules/.cache/face-infra/modules`);

// Pulumi loads a pack with `require`, through ts-node. An import leaves the TypeScript to Node.
import("./pack.ts");
