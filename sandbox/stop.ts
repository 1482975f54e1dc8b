/** `npm stop`: ends the sandbox of `npm start`. Its data stays, for the next start. */
import { join } from "node:path";
import { CHECKOUT } from "./project.ts";
import { stopSandbox } from "./sandbox.ts";

await stopSandbox(join(CHECKOUT, ".sandbox"));
console.log("The sandbox is stopped. To discard its data too, delete .sandbox.");
