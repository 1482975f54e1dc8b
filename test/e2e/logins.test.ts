import { after, before, describe, it } from "mocha";
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { once } from "node:events";
import { mkdirSync, mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { createServer, type AddressInfo } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { parse } from "yaml";
import { KubeClient } from "../../lib/kube/client.ts";
import { proxyTo } from "../../lib/kube/proxy.ts";
import { NAMESPACES } from "../../lib/kube/types.ts";
import { until } from "../../sandbox/cluster/until.ts";
import { FACECTL } from "../../sandbox/project.ts";
import { command, fails, succeeds } from "../support/command.ts";
import { shipped } from "../support/stacks.ts";
import { sandbox } from "./harness/sandbox.ts";

describe("a login that kubectl accepts", () => {
  const directory = mkdtempSync(join(tmpdir(), "face-logins-"));
  const scratch = join(directory, "tmp");
  const put = (name: string, text: string) => {
    writeFileSync(join(directory, name), text, { mode: 0o700 });
    return join(directory, name);
  };
  const admin = () => parse(readFileSync(sandbox().kubeconfig, "utf8"));
  const tokenOf = () => admin().users[0].user.token;
  const kubeconfig = (user: object) =>
    put("kubeconfig", JSON.stringify({ ...admin(), users: [{ ...admin().users[0], user }] }));
  const login = (first: string) => {
    const apiVersion = "client.authentication.k8s.io/v1";
    const credential = JSON.stringify({ apiVersion, kind: "ExecCredential", status: { token: tokenOf() } });
    const path = put("login", `#!/bin/sh\n${first}\necho '${credential}'\n`);
    return kubeconfig({ exec: { apiVersion, command: path, interactiveMode: "Never" } });
  };
  const history = (KUBECONFIG: string, env = {}) =>
    command(process.execPath, [FACECTL, "history", "--stack", "dev"], {
      cwd: directory,
      env: { ...sandbox().env, KUBECONFIG, TMPDIR: scratch, ...env },
    });
  const leftOver = () => [
    ...readdirSync(scratch).filter((name) => name.startsWith("face-proxy-")),
    ...execFileSync("ps", ["-eo", "args"], { encoding: "utf8" })
      .split("\n")
      .filter((line) => line.includes(scratch)),
  ];

  before(() => {
    mkdirSync(scratch);
    put("Pulumi.dev.yaml", shipped("dev"));
  });
  after(() => rmSync(directory, { recursive: true }));

  it("may be a token file, among files that are absent or empty", async () => {
    const connection = kubeconfig({ tokenFile: put("token", `${tokenOf()}\n`) });
    await succeeds(history([join(directory, "absent"), put("empty", ""), connection].join(":")));
    await until("the proxy to go", () => leftOver().length === 0, 10_000);
  });

  it("acts as its user and its groups", async () => {
    const as = (group: string) => history(kubeconfig({ token: tokenOf(), as: "ada", "as-groups": [group] }));
    await succeeds(as("system:masters"));
    await fails(as("readers"), /User "ada" cannot get/);
  });

  it("shows its instructions, and leaves no proxy behind when the command is killed during it", async () => {
    const running = history(login("echo Enter the code WDJB >&2; exec 2>&-; sleep 5"));
    await until("the instructions", () => running.soFar.output.includes("Enter the code WDJB"));
    assert.notDeepEqual(leftOver(), []);
    running.child.kill("SIGKILL");
    await until("the proxy to go", () => leftOver().length === 0, 10_000);
  });

  it("says only once that a cluster cannot be reached", async () => {
    const closed = createServer().listen(0, "127.0.0.1");
    await once(closed, "listening");
    const server = `https://127.0.0.1:${(closed.address() as AddressInfo).port}`;
    await once(closed.close(), "close");
    const KUBECONFIG = put("closed", readFileSync(sandbox().kubeconfig, "utf8").replace(/https:[\d/.:]+/, server));
    const env = { ...sandbox().env, KUBECONFIG };
    const { output } = await fails(
      command(process.execPath, [FACECTL, "status", "--timeout=5"], { cwd: directory, env }),
    );
    assert.equal(output.match(/refused/g)?.length, 1, output);
  });

  it("needs kubectl, and says so", () =>
    fails(history(sandbox().kubeconfig, { PATH: "" }), /kubectl is not on the PATH/));

  it("works over a loopback port, as on Windows, and there only under its own path", async () => {
    process.env.PATH = sandbox().env.PATH;
    const connection = proxyTo({ kubeconfig: readFileSync(sandbox().kubeconfig, "utf8") }, true);
    const clients = [connection.server, "http://localhost"].map(
      (server) => new KubeClient({ ...connection, server }, { userAgent: "test" }),
    );
    const found = await Promise.all(
      clients.map((client) => client.get(NAMESPACES, "default").finally(() => client.close())),
    );
    assert.deepEqual(found.map(Boolean), [true, false]);
  });
});
