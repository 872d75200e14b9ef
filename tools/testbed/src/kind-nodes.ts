/** What the chart's default requests and the tests' control planes need together. */
const CPUS_NEEDED = 8;

/**
 * The names of a kind cluster's workers. Each reports all of this machine's cores as its own, so a small machine gets
 * more of them, and the chart is tested with its default requests.
 */
export function kindWorkers(cluster: string, cores: number): string[] {
  const length = Math.max(2, Math.ceil(CPUS_NEEDED / cores));
  return Array.from({ length }, (_, index) => `${cluster}-worker${index === 0 ? '' : index + 1}`);
}
