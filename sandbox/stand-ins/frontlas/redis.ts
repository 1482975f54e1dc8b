/** As much of Redis's protocol as the stand-in needs: one connection for each command, and replies of one line. */
import { connect } from "node:net";
import { text } from "node:stream/consumers";

const TIMEOUT_MS = 2000;
const BUILT_IN_ADDRESS = "127.0.0.1:6379";

/** Gives the last line of the reply, such as `+OK`, and throws at an error. */
export type Redis = (...command: string[]) => Promise<string>;

/** Reads the variables as Frontlas does. A cluster is treated as its first node. */
export function redisFrom(env: NodeJS.ProcessEnv): Redis {
  const { REDIS_TYPE: type = "", REDIS_DB: db = "", REDIS_USER: user, REDIS_PASSWORD: password } = env;
  const isKnown = ["standalone", "sentinel", "cluster"].includes(type);
  const [first = BUILT_IN_ADDRESS] = isKnown ? (env.REDIS_ADDRS?.split(",") ?? []) : [];
  if (type === "standalone" && !/^-?\d+$/.test(db)) throw new Error("REDIS_DB is not an integer");
  const login = [
    ...(isKnown && password ? [["AUTH", ...(user ? [user] : []), password]] : []),
    ...(type === "standalone" ? [["SELECT", db]] : []),
  ];
  return async (...command) => {
    const address = type === "sentinel" ? await findMaster(first, env.MASTER_NAME ?? "") : first;
    return (await send(address, [...login, command])).at(-1) ?? "";
  };
}

async function findMaster(sentinel: string, name: string): Promise<string> {
  const [, , host, , port] = await send(sentinel, [["SENTINEL", "get-master-addr-by-name", name]]);
  if (!host || !port) throw new Error(`the sentinel knows no master ${name}`);
  return `${host}:${port}`;
}

async function send(address: string, commands: string[][]): Promise<string[]> {
  const { hostname: host, port } = new URL(`tcp://${address}`);
  const socket = connect({ host, port: Number(port), signal: AbortSignal.timeout(TIMEOUT_MS) });
  for (const words of [...commands, ["QUIT"]])
    socket.write(`*${words.length}\r\n${words.map((word) => `$${Buffer.byteLength(word)}\r\n${word}\r\n`).join("")}`);
  const lines = (await text(socket)).trimEnd().split("\r\n");
  const error = lines.find((line) => line.startsWith("-"));
  if (error !== undefined || lines.pop() !== "+OK") throw new Error(`Redis at ${address}: ${error ?? "no answer"}`);
  return lines;
}
