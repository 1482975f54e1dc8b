import { IMAGE_TAGS } from "../images/tags.ts";
import { API_PORT, CLUSTER_DOMAIN, CONTEXT, NODE_DIR, NODE_IP, POD_CIDR, SERVICE_CIDR } from "./addresses.ts";
import type { Launch } from "./protocol.ts";

/** The node's loopback address, which pods cannot reach. */
const ETCD = "http://127.0.0.1:2379";
const PKI = `${NODE_DIR}/pki`;
const CONTAINERD_SOCKET = `${NODE_DIR}/containerd.sock`;

/** Written afresh at each start. */
export const CONFIG_DIR = "/run/config";
const kubeconfig = `${CONFIG_DIR}/kubeconfig`;
const CONTROLLER = { kubeconfig, "leader-elect": false, "secure-port": 0, "kube-api-qps": 200, "kube-api-burst": 400 };

/** Each program of the node, and its flags. */
const DAEMONS = {
  etcd: {
    "data-dir": "/var/lib/etcd",
    "listen-client-urls": ETCD,
    "advertise-client-urls": ETCD,
    "listen-peer-urls": "http://127.0.0.1:2380",
    "unsafe-no-fsync": true, // survives a kill of the sandbox, though not a power cut
    "heartbeat-interval": 100,
    "election-timeout": 500,
  },
  containerd: { config: `${CONFIG_DIR}/containerd.toml` },
  "kube-apiserver": {
    "etcd-servers": ETCD,
    "advertise-address": NODE_IP,
    "secure-port": API_PORT,
    "authorization-mode": "RBAC",
    "token-auth-file": `${PKI}/tokens.csv`,
    "tls-cert-file": `${PKI}/api.crt`,
    "tls-private-key-file": `${PKI}/api.key`,
    "kubelet-client-certificate": `${PKI}/api.crt`,
    "kubelet-client-key": `${PKI}/api.key`,
    "kubelet-certificate-authority": `${PKI}/ca.crt`,
    "kubelet-preferred-address-types": "InternalIP",
    "service-account-key-file": `${PKI}/service-account.key`,
    "service-account-signing-key-file": `${PKI}/service-account.key`,
    "service-account-issuer": "https://kubernetes.default.svc",
    "service-cluster-ip-range": SERVICE_CIDR,
    profiling: false,
    // For tests that imitate a platform.
    "feature-gates": "MutatingAdmissionPolicy=true",
    "runtime-config": "admissionregistration.k8s.io/v1beta1=true",
  },
  "kube-controller-manager": {
    ...CONTROLLER,
    "service-account-private-key-file": `${PKI}/service-account.key`,
    "root-ca-file": `${PKI}/ca.crt`,
    "flex-volume-plugin-dir": "/run/flex-volumes",
  },
  "kube-scheduler": CONTROLLER,
  kubelet: { kubeconfig, config: `${CONFIG_DIR}/kubelet.json`, "housekeeping-interval": "30s" },
  "kube-proxy": {
    kubeconfig,
    "proxy-mode": "nftables",
    "cluster-cidr": POD_CIDR,
    "healthz-bind-address": "127.0.0.1:10256",
    "iptables-min-sync-period": "100ms",
    "oom-score-adj": 0,
    // Zero leaves the machine's conntrack settings alone.
    "conntrack-max-per-core": 0,
    "conntrack-tcp-timeout-established": 0,
    "conntrack-tcp-timeout-close-wait": 0,
  },
  coredns: { conf: `${CONFIG_DIR}/Corefile` },
};

export type Daemon = keyof typeof DAEMONS;

/** The flags of one program on one node. */
export function flagsOf(name: Daemon, { node, hasSecondNode }: Launch): string[] {
  const ofLaunch: Partial<Record<Daemon, object>> = {
    kubelet: { "node-ip": node.ip },
    // An only node is never to be given up, however busy the host is or however long it slept.
    "kube-controller-manager": { "node-monitor-grace-period": hasSecondNode ? "30s" : "24h" },
  };
  return Object.entries({ ...DAEMONS[name], ...ofLaunch[name] }).map(([flag, value]) => `--${flag}=${String(value)}`);
}

const KUBELET = {
  apiVersion: "kubelet.config.k8s.io/v1beta1",
  kind: "KubeletConfiguration",
  // Pods can reach the kubelet, and it can run commands in any of them.
  authentication: {
    anonymous: { enabled: false },
    webhook: { enabled: true },
    x509: { clientCAFile: `${PKI}/ca.crt` },
  },
  authorization: { mode: "Webhook" },
  tlsCertFile: `${PKI}/kubelet.crt`,
  tlsPrivateKeyFile: `${PKI}/kubelet.key`,
  containerRuntimeEndpoint: `unix://${CONTAINERD_SOCKET}`,
  cgroupDriver: "cgroupfs",
  failSwapOn: false,
  oomScoreAdj: 0,
  makeIPTablesUtilChains: false,
  volumePluginDir: "/run/flex-volumes",
  resolvConf: "",
  clusterDNS: [NODE_IP],
  clusterDomain: CLUSTER_DOMAIN,
  kubeAPIQPS: 200,
  kubeAPIBurst: 400,
  // No image can be pulled again, and the host's disk is not the sandbox's to judge.
  imageGCHighThresholdPercent: 100,
  evictionHard: { "nodefs.available": "0%", "imagefs.available": "0%" },
  // A crashed container is retried within seconds, not minutes.
  featureGates: { KubeletCrashLoopBackOffMax: true },
  crashLoopBackOff: { maxContainerRestartPeriod: "10s" },
};

/** Pods are routed, not bridged, so that Services work without the host's br_netfilter module. */
function buildPodNetwork(subnet: string): object {
  const ipam = { type: "host-local", dataDir: "/run/ipam", subnet, routes: [{ dst: "0.0.0.0/0" }] };
  return { cniVersion: "1.0.0", name: "pods", plugins: [{ type: "ptp", ipam }] };
}

/** The files of CONFIG_DIR, by name. */
export function buildConfigFiles(adminKubeconfig: string, { cni: cniFolder, node }: Launch): Record<string, string> {
  return {
    kubeconfig: adminKubeconfig,
    "kubelet.json": JSON.stringify(KUBELET),
    "cni/pods.conflist": JSON.stringify(buildPodNetwork(node.podCidr)),
    Corefile: `.:53 {
      bind ${NODE_IP}
      kubernetes ${CLUSTER_DOMAIN} {
        kubeconfig ${kubeconfig} ${CONTEXT}
        pods insecure
      }
    }`,
    "containerd.toml": `version = 2
      grpc.address = "${CONTAINERD_SOCKET}"
      [plugins."io.containerd.internal.v1.opt"]
      path = "/var/lib/containerd/opt"
      [plugins."io.containerd.grpc.v1.cri"]
      sandbox_image = "${IMAGE_TAGS.pause}"
      restrict_oom_score_adj = true
      disable_hugetlb_controller = true
      disable_apparmor = true
      cni = { bin_dir = "${cniFolder}", conf_dir = "${CONFIG_DIR}/cni" }`,
  };
}
