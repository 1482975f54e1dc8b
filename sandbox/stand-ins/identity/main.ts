// A stand-in for paper-board's identity service.
import { listen } from "../../../lib/grpc/service.ts";
import { createIdentity } from "./service.ts";

process.on("SIGTERM", () => process.exit(0));
console.log(`identity stand-in listening on ${await listen(createIdentity(), Number(process.env.GRPC_PORT ?? 50051))}`);
