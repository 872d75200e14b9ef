import { pollUntil } from '@ebbtide/concurrency';
import { CustomResourceDefinitions, type KubeClient } from '@ebbtide/controller-kit';
import { GROUP, type KubeObject } from '@ebbtide/sdk';
import type { Crd } from './bundle';

export const MANAGER = 'ebbtide-secrets';
/** An annotation with the digest of the CRD that we applied and its resulting generation, which any edit raises. */
const APPLIED = `${GROUP}/applied`;
const ESTABLISHED_MS = 20_000;

/** Whether someone else installed ESO's CRDs in the tenant. We would break or duplicate their ESO. */
export function areForeign(bundle: Crd[], present: KubeObject[]): boolean {
  const named = present.filter(({ metadata }) => bundle.some((crd) => crd.metadata.name === metadata?.name));
  return named.length > 0 && !named.some(({ metadata }) => metadata?.annotations?.[APPLIED]);
}

/** Applies the CRDs that are missing or differ, and waits until all are served. `present` needs only metadata. */
export async function applyCrds(api: KubeClient, bundle: Crd[], present: KubeObject[]): Promise<void> {
  for (const { metadata, spec, digest } of bundle) {
    const { generation = 0, annotations } =
      present.find((each) => each.metadata?.name === metadata.name)?.metadata ?? {};
    if (annotations?.[APPLIED] === `${digest}/${generation}`) continue;
    const marked = (at: number | undefined): object => ({
      ...metadata,
      annotations: { [APPLIED]: `${digest}/${at ?? 0}` },
    });
    const crd = { metadata: marked(generation + 1), spec };
    const reached = (await api.apply(CustomResourceDefinitions, crd, MANAGER)).metadata?.generation;
    if (reached !== generation + 1)
      await api.patch(CustomResourceDefinitions, metadata, { metadata: marked(reached) });
  }
  if (!(await pollUntil(() => areServed(api, bundle), { timeoutMs: ESTABLISHED_MS, intervalMs: 100 })))
    throw new Error("ESO's CRDs were not established.");
}

/** Discovery lists a CRD once it is established. */
async function areServed(api: KubeClient, bundle: Crd[]): Promise<boolean> {
  const wanted = bundle.flatMap(({ spec: { group, names, versions } }) =>
    versions
      .filter(({ served }) => served)
      .map(({ name }) => ({ path: `/apis/${group}/${name}`, plural: names.plural })),
  );
  for (const [path, kinds] of Map.groupBy(wanted, (each) => each.path)) {
    const found = await api.call<{ resources: { name: string }[] }>('GET', path).catch(() => undefined);
    if (!kinds.every(({ plural }) => found?.resources.some(({ name }) => name === plural))) return false;
  }
  return true;
}
