/** Joins the networks of two nodes with a veth pair. Neither end is ever in the host's network. */
import { SYSTEM_PATH } from "../tools/cluster-tools.ts";
import { run } from "../tools/programs.mjs";
import { FIRST_NODE, SECOND_NODE } from "./addresses.ts";
import { ask } from "./protocol.ts";

export async function linkNodes(firstDir: string, secondDir: string): Promise<void> {
  const { pid: first = 0 } = await ask(firstDir, { do: "locate" });
  const { pid: second = 0 } = await ask(secondDir, { do: "locate" });
  const ip = (pid: number, command: string): Promise<string> =>
    run("nsenter", [`--net=/proc/${pid}/ns/net`, "ip", ...command.split(" ")], { env: { PATH: SYSTEM_PATH } });

  // The kernel takes a while to remove the network of a node that was powered off.
  await ip(first, "link delete uplink").catch(() => undefined);
  await ip(first, `link add uplink type veth peer name uplink netns ${second}`);
  for (const [pid, other] of [
    [first, SECOND_NODE],
    [second, FIRST_NODE],
  ] as const) {
    await ip(pid, "link set uplink master node0 up");
    await ip(pid, `route replace ${other.podCidr} via ${other.ip}`);
    await ip(pid, "neighbour flush dev node0");
  }
}
