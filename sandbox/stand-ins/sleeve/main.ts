// A stand-in for FACE's frontend sleeve.
import { createSleeve } from "./server.ts";

const port = Number(process.env.PORT ?? 8080);
process.on("SIGTERM", () => process.exit(0));
createSleeve(process.env).listen(port, () => console.log(`sleeve stand-in listening on ${port}`));
