// Pulumi loads a pack with `require`, through ts-node. An import leaves the TypeScript to Node.
import("./pack.ts");
