import { afterEach, describe, it } from "mocha";
import assert from "node:assert/strict";
import { join } from "node:path";
import { stringify } from "yaml";
import { kubeconfigConnection } from "../../../lib/kube/kubeconfig.ts";
import { plainConnection } from "../../../lib/kube/plain-kubeconfig.ts";
import { folderWith } from "../../sandbox/fixtures.ts";

function useKubeconfig(user: object, cluster: object = {}) {
  const own = { server: "https://cluster.test:6443", "certificate-authority-data": btoa("our CA"), ...cluster };
  const config = stringify({
    "current-context": "other",
    contexts: ["other", "ours"].map((name) => ({ name, context: { cluster: `${name}-c`, user: `${name}-u` } })),
    clusters: [
      { name: "other-c", cluster: { ...own, server: "https://other.test" } },
      { name: "ours-c", cluster: own },
    ],
    users: [
      { name: "other-u", user: { token: "other" } },
      { name: "ours-u", user },
    ],
  });
  process.env.KUBECONFIG = join(folderWith({ config }), "config");
}

describe("a plain kubeconfig", () => {
  const { KUBECONFIG = "" } = process.env;
  afterEach(() => Object.assign(process.env, { KUBECONFIG }));

  for (const user of [{ token: "ours" }, { "client-certificate-data": btoa("cert"), "client-key-data": btoa("key") }]) {
    it(`gives what the client library does for ${Object.keys(user)}`, async () => {
      useKubeconfig(user);
      const [ours, theirs] = await Promise.all(
        [plainConnection("ours")!, await kubeconfigConnection("ours")].map(async ({ server, options }) => {
          const { ca, cert, key, headers } = await options();
          return { server, ca, cert, key, headers: { ...headers } };
        }),
      );
      assert.deepEqual(ours, theirs);
      assert.equal(ours!.server, "https://cluster.test:6443");
    });
  }

  it("is none with a login program, an impersonation, a proxy, or no such context", () => {
    const cases = [
      [{ exec: { command: "login" } }],
      [{ token: "ours", as: "viewer" }],
      [{ token: "ours" }, { "proxy-url": "http://proxy.test" }],
    ];
    for (const [user, cluster] of cases) {
      useKubeconfig(user!, cluster);
      assert.equal(plainConnection("ours"), undefined);
    }
    useKubeconfig({ token: "ours" });
    assert.equal(plainConnection("absent"), undefined);
  });
});
