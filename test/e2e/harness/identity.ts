import { buildDeployment, buildService } from "../../../model/kube/objects.ts";
import { IMAGE_TAGS } from "../../../sandbox/images/tags.ts";
import { SMALL, type Namespace } from "./namespace.ts";

/** Starts the stand-in for the identity service in `space`, and gives its address. */
export async function runIdentity(space: Namespace) {
  const fields = { app: "identity", name: "identity", namespace: space.name };
  const container = { name: "identity", image: IMAGE_TAGS.identity, imagePullPolicy: "Never", resources: SMALL };
  const pod = { containers: [{ ...container, readinessProbe: { tcpSocket: { port: 50051 }, periodSeconds: 1 } }] };
  await space.create();
  await space.apply(buildService(fields, [{ port: 50051 }]), buildDeployment(fields, pod, {}));
  return `identity.${space.name}.svc.cluster.local:50051`;
}
