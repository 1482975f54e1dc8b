import { describe, it } from "mocha";
import assert from "node:assert/strict";
import { possibleNamespacesOf } from "../../model/values/endpoint.ts";
import { objectIn, planOf } from "../support/plans.ts";

describe("a host's name, as a network policy takes it", () => {
  for (const [host, expected] of Object.entries({
    store: "own",
    "store.": "outside",
    "store.data": "data own outside",
    "store-0.store.data": "data outside",
    "store.data.svc": "data",
    "store-0.store.data.svc.cluster.local.": "data",
    "10-0-0-7.data.pod.cluster.local": "data",
    "store.data.svc.corp.example": "data outside",
    "svc.svc.svc": "svc",
    "api.svc.example.com": "outside",
    "s3.eu.example.com": "outside",
    "example.com.": "outside",
  })) {
    it(`${host} may be: ${expected}`, () => {
      const { namespaces, mayBeOutside } = possibleNamespacesOf(host, "own");
      assert.equal([...namespaces, ...(mayBeOutside ? ["outside"] : [])].join(" "), expected);
    });
  }
});

describe("the network policies", () => {
  const namesIn = (plan) =>
    plan.declared.flatMap(({ object }) => (object.kind === "NetworkPolicy" ? object.metadata.name : []));

  it("leave the cloud's metadata service out of what a fetch may reach", () => {
    const { egress } = objectIn(planOf("prod"), "NetworkPolicy/face-runner").spec;
    assert.deepEqual(egress.at(-1), {
      to: [
        { ipBlock: { cidr: "0.0.0.0/0", except: ["169.254.169.254/32"] } },
        { ipBlock: { cidr: "::/0", except: ["fd00:ec2::254/128"] } },
      ],
    });
  });

  it("open OpenShift's DNS port too, towards DNS pods that the stack names", () => {
    const portsWith = (networkPolicies: object) =>
      objectIn(planOf("prod", { networkPolicies }), "NetworkPolicy/face-runner").spec.egress[0].ports.map(
        ({ protocol, port }) => `${protocol} ${port}`,
      );
    const dns = [{ namespaceSelector: { matchLabels: { "kubernetes.io/metadata.name": "openshift-dns" } } }];
    assert.deepEqual(portsWith({}), ["UDP 53", "TCP 53"]);
    assert.deepEqual(portsWith({ dns }), ["UDP 53", "TCP 53", "UDP 5353", "TCP 5353"]);
  });

  it("exist unasked only for a workload with an ambassador", () => {
    assert.deepEqual(namesIn(planOf("dev")), []);
    const plan = planOf("dev", { staticRunner: { ambassador: { enabled: true, listenPort: 9443 } } });
    assert.deepEqual(namesIn(plan), ["face-runner-mesh-9443"]);
    const { podSelector } = objectIn(plan, "NetworkPolicy/face-runner-mesh-9443").spec;
    assert.deepEqual(podSelector.matchExpressions[0].values, ["face-runner"]);
  });
});
