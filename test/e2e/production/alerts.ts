import { after, before, it } from "mocha";
import assert from "node:assert/strict";
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { until } from "../../../sandbox/cluster/until.ts";
import { startOnNode, type Extra } from "../../../sandbox/extras/node-network.ts";
import { unpackDebianProgram } from "../../../sandbox/extras/programs.ts";
import { CHECKOUT } from "../../../sandbox/project.ts";
import { succeeds } from "../../support/command.ts";
import { metricsOf } from "../harness/by-hand.ts";
import { standInCrd } from "../harness/crds.ts";
import type { Stack } from "../harness/stack.ts";

export const MONITORING_CRDS = ["PodMonitor", "PrometheusRule"].map((kind) =>
  standInCrd("monitoring.coreos.com", kind),
);

/** A stand-in for the Prometheus Operator, and for the discovery that Debian's build lacks: a PodMonitor's job. */
async function jobOf({ metadata: { name, namespace }, spec }, stack: Stack) {
  const selector = Object.entries(spec.selector.matchLabels).map((pair) => pair.join("="));
  const targets = (await stack.list("pods", `--selector=${selector}`)).flatMap(({ spec: { containers }, status }) =>
    containers[0].ports.flatMap((port) =>
      port.name === spec.podMetricsEndpoints[0].port ? `${status.podIP}:${port.containerPort}` : [],
    ),
  );
  return { job_name: `${namespace}/${name}`, static_configs: [{ targets, labels: { namespace } }] };
}

export function alerts(stack: Stack) {
  let prometheus: Extra, url: string;
  const ask = async (path: string, query: Record<string, string>) => {
    const answer = await (await fetch(`${url}/api/v1/${path}?${new URLSearchParams(query)}`)).json();
    assert.equal(answer.status, "success", JSON.stringify(answer));
    return answer.data.result ?? answer.data;
  };
  const fires = (expected: string[]) =>
    until(
      "the alerts",
      async () => {
        await sleep(1000);
        const firing = await ask("query", { query: 'ALERTS{alertstate="firing"}' });
        assert.deepEqual(
          firing.map(({ metric }) => `${metric.alertname} ${metric.workload}`),
          expected,
        );
        return true;
      },
      60_000,
    );

  before(async () => {
    const monitor = await stack.get("podmonitor/face-operator");
    const rule = await stack.get("prometheusrule/face-operator");
    assert.deepEqual([monitor.metadata.labels.release, rule.metadata.labels.release], ["prometheus", "prometheus"]);
    const config = join(stack.directory, "prometheus.json");
    const sandbox = stack.cluster();
    const global = { scrape_interval: "2s", evaluation_interval: "2s" };
    const scrape_configs = [await jobOf(monitor, stack)];
    writeFileSync(join(stack.directory, "rules.json"), JSON.stringify(rule.spec));
    writeFileSync(config, JSON.stringify({ global, rule_files: ["rules.json"], scrape_configs }));
    const flags = [
      `--config.file=${config}`,
      `--storage.tsdb.path=${stack.directory}/series`,
      "--web.listen-address=127.0.0.1:9090",
    ];
    prometheus = await startOnNode(sandbox, [await unpackDebianProgram("prometheus"), ...flags]);
    url = await sandbox.exposeAddress("127.0.0.1", 9090);
    await until("Prometheus", async () => (await fetch(`${url}/-/ready`)).ok, 60_000).catch(() =>
      assert.fail(prometheus.log()),
    );
  });
  after(() => prometheus?.stop());

  it("has alerts that promtool fires on the operator's real series, and only when they should", async () => {
    const metrics = await metricsOf(stack);
    const here = `namespace="${stack.name}"`;
    const series = (start: string) =>
      (metrics.split("\n").find((line) => line.startsWith(start)) ?? assert.fail(start)).replace(/\} .*/, `,${here}}`);
    const resource = { namespace: stack.name, kind: "FaceInstance", name: "etl" };
    const up = `up{${here},job="${stack.name}/face-operator"}`;
    const day = 86_400;
    const cases = [
      [
        "FaceResourceDegraded",
        series('face_resource_phase{kind="FaceInstance",name="etl",phase="Degraded"'),
        "0 1x3 0x5 1x90",
        "8m",
        "20m",
        { ...resource, severity: "critical" },
        "FaceInstance etl is Degraded; its status says why.",
      ],
      [
        "FaceResourcePaused",
        series('face_resource_paused{kind="FaceInstance",name="etl"'),
        "1x90",
        "59m",
        "61m",
        { ...resource, severity: "warning" },
        "FaceInstance etl has been paused for an hour.",
      ],
      [
        "FaceOperatorDown",
        up,
        "1x9 0x90",
        "12m",
        "20m",
        { severity: "critical" },
        `The FACE operator in ${stack.name} is down.`,
      ],
      [
        "FaceReplicaBehind",
        series('face_replica_behind{workload="face-control-plane"'),
        "0x4 1x9",
        "4m",
        "5m",
        { namespace: stack.name, workload: "face-control-plane", severity: "critical" },
        "The replica of face-control-plane is behind or cannot be restored; facectl status says why.",
      ],
      [
        "FaceBackupLate",
        // This stack has no backups. The tests of those see the operator's own series.
        `face_backup_late{${here}}`,
        "0x4 1x9",
        "4m",
        "5m",
        { namespace: stack.name, severity: "critical" },
        `The last good backup of ${stack.name} is too old; facectl status says why.`,
      ],
      [
        "FaceLitestreamRestarting",
        series('face_litestream_restarts{workload="face-control-plane"'),
        "2x19 3x20",
        "18m",
        "22m",
        { namespace: stack.name, workload: "face-control-plane", severity: "warning" },
        "Litestream has restarted in face-control-plane. Nothing is replicated while it is down.",
      ],
      [
        "FaceMeshCaExpiring",
        series("face_mesh_ca_expiry_timestamp_seconds{"),
        `${30 * day + 1800}x90`,
        "40m",
        "50m",
        { namespace: stack.name, severity: "warning" },
        `The mesh CA in ${stack.name} ends within 30 days. No backend boots after that.`,
      ],
    ] as const;
    const { spec } = await stack.get("prometheusrule/face-operator");
    assert.deepEqual(
      spec.groups[0].rules.map(({ alert }) => alert),
      cases.map(([name]) => name),
    );
    const tests = cases.map(([alertname, series, values, quietAt, firingAt, exp_labels, summary]) => ({
      interval: "1m",
      input_series: [{ series: series, values }],
      alert_rule_test: [
        { alertname, eval_time: quietAt, exp_alerts: [] },
        { alertname, eval_time: firingAt, exp_alerts: [{ exp_labels, exp_annotations: { summary } }] },
      ],
    }));
    writeFileSync(join(stack.directory, "tests.json"), JSON.stringify({ rule_files: ["rules.json"], tests }));
    await succeeds(stack.run(await unpackDebianProgram("prometheus", "promtool"), "test", "rules", "tests.json"));
  });

  it("has Prometheus scrape the operator, and fire within 60 s of the store's failure until it is over @long", async () => {
    await until("a scrape", async () => (await ask("query", { query: "up == 1" })).length === 1 || sleep(500, false));
    await fires([]);
    await stack.kubectl("scale", "deployment/face-objectd", "--replicas=0");
    await until("the store to stop", async () => !(await stack.podOf("face-objectd")));
    await stack.call("face-frontend", 80, "/api/rows", { method: "POST", body: "in the outage" });
    await fires(["FaceReplicaBehind face-control-plane"]);
    await stack.kubectl("scale", "deployment/face-objectd", "--replicas=1");
    await stack.kubectl("rollout", "status", "deployment/face-objectd", "--timeout=120s");
    await fires([]);
  });

  it("has a dashboard whose every query finds data there @long", async () => {
    const { panels, templating } = JSON.parse(readFileSync(join(CHECKOUT, "docs/dashboard.json"), "utf8"));
    const [, series, label] = /^label_values\((\w+), (\w+)\)$/.exec(templating.list[1].query)!;
    assert.deepEqual(await ask(`label/${label}/values`, { "match[]": series! }), [stack.name]);
    for (const { expr } of panels.flatMap(({ targets }) => targets)) {
      const found = await ask("query", { query: expr.replaceAll("$namespace", stack.name) });
      assert.ok(found.length > 0 && found.every(({ value }) => Number(value[1]) >= 0), expr);
    }
  });
}
