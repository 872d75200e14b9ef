import type { KubeClient } from '@ebbtide/controller-kit';

const WRITES =
  /^apiserver_request_total\{.*\bresource="([^"]+)".*\bverb="(?:POST|PUT|PATCH|APPLY|DELETE|DELETECOLLECTION)".*\} (\S+)$/gm;

/** The write requests that an API server has counted so far, by resource. Those that changed nothing count too. */
export async function writesOf(api: KubeClient): Promise<Map<string, number>> {
  const counts = new Map<string, number>();
  for (const [, resource = '', count] of (await api.text('/metrics')).matchAll(WRITES))
    counts.set(resource, (counts.get(resource) ?? 0) + Number(count));
  return counts;
}

export function writesBetween(before: Map<string, number>, after: Map<string, number>): [string, number][] {
  return [...after]
    .map(([resource, count]): [string, number] => [resource, count - (before.get(resource) ?? 0)])
    .filter(([resource, count]) => count > 0 && resource !== 'leases');
}
