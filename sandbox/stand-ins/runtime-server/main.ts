// A stand-in for paper-board's runtime server.
import { listen } from "../../../lib/grpc/service.ts";
import { createRuntimeServer } from "./service.ts";

const server = createRuntimeServer(process.env);
process.on("SIGTERM", () => server.tryShutdown(() => process.exit(0)));
console.log(`runtime server stand-in listening on ${await listen(server, Number(process.env.GRPC_PORT ?? 50051))}`);
