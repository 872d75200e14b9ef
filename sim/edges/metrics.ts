// Stands for `prom-client`. Nothing is scraped.

class Metric {
  inc(): void {}

  observe(): void {}

  startTimer(): () => void {
    return () => undefined;
  }
}

export { Metric as Counter, Metric as Gauge, Metric as Histogram };

export class Registry {
  removeSingleMetric(): void {}
}
