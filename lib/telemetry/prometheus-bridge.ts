/** Restates a Prometheus registry as OpenTelemetry metrics, so that each number is counted in one place. */
import { ValueType, type Attributes, type HrTime } from "@opentelemetry/api";
import { AggregationTemporality, DataPointType, type Histogram, type MetricData } from "@opentelemetry/sdk-metrics";
import type { Registry } from "prom-client";

interface Sample {
  value: number;
  labels: Attributes;
  metricName?: string;
}

export async function readMetrics(registry: Registry, startTime: HrTime, endTime: HrTime): Promise<MetricData[]> {
  const point = <T>(attributes: Attributes, value: T) => ({ startTime, endTime, attributes, value }) as const;
  return (await registry.getMetricsAsJSON()).map(({ name, help, type, values }): MetricData => {
    const common = {
      descriptor: { name, description: help, unit: "", valueType: ValueType.DOUBLE },
      aggregationTemporality: AggregationTemporality.CUMULATIVE,
    };
    // prom-client declares an enum, and gives its names.
    const kind = String(type);
    if (kind === "histogram") {
      const dataPoints = seriesOf(values).map(([labels, samples]) => point(labels, histogramOf(name, samples)));
      return { ...common, dataPointType: DataPointType.HISTOGRAM, dataPoints };
    }
    const dataPoints = values.map(({ labels, value }) => point(labels, value));
    return kind === "counter"
      ? { ...common, dataPointType: DataPointType.SUM, isMonotonic: true, dataPoints }
      : { ...common, dataPointType: DataPointType.GAUGE, dataPoints };
  });
}

function seriesOf(samples: Sample[]): [Attributes, Sample[]][] {
  const series = Map.groupBy(samples, ({ labels: { le, ...others } }) => JSON.stringify(others));
  return [...series].map(([labels, points]) => [JSON.parse(labels) as Attributes, points]);
}

/** A Prometheus bucket includes those below it, and an OpenTelemetry bucket does not. */
function histogramOf(name: string, samples: Sample[]): Histogram {
  const named = (suffix: string): Sample[] => samples.filter(({ metricName }) => metricName === `${name}_${suffix}`);
  const buckets = named("bucket");
  return {
    buckets: {
      boundaries: buckets.slice(0, -1).map(({ labels }) => Number(labels.le)),
      counts: buckets.map(({ value }, index) => value - (buckets[index - 1]?.value ?? 0)),
    },
    sum: named("sum")[0]?.value,
    count: named("count")[0]?.value ?? 0,
  };
}
