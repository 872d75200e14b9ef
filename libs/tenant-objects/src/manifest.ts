import { allOf } from '@ebbtide/concurrency';
import type { KubeClient } from '@ebbtide/controller-kit';
import type { KubeObject } from '@ebbtide/sdk';

export const FIELD_MANAGER = 'ebbtide';

/** These kinds are applied first, because other objects may depend on them. */
const FIRST_KINDS = ['Namespace', 'CustomResourceDefinition'];

interface Served {
  name: string;
  kind: string;
  namespaced: boolean;
}

/** Applies every object that it can, and then rejects if one failed. */
export async function applyManifest(api: KubeClient, objects: readonly KubeObject[]): Promise<void> {
  const groups = new Map<string, Promise<{ resources: Served[] }>>();
  const apply = async (object: KubeObject): Promise<void> => {
    const { apiVersion = '', kind = '', metadata } = object;
    const group =
      groups.get(apiVersion) ?? api.call('GET', `/${apiVersion === 'v1' ? 'api' : 'apis'}/${apiVersion}`);
    groups.set(apiVersion, group);
    const served = (await group).resources.find((each) => each.kind === kind && !each.name.includes('/'));
    if (!served) throw new Error(`The cluster serves no kind ${kind} in ${apiVersion}.`);
    const namespace = served.namespaced ? (metadata?.namespace ?? 'default') : undefined;
    await api.apply(
      { apiVersion, kind, plural: served.name },
      { ...object, metadata: { ...metadata, namespace } },
      FIELD_MANAGER,
    );
  };
  const { first = [], rest = [] } = Object.groupBy(objects, ({ kind = '' }) =>
    FIRST_KINDS.includes(kind) ? 'first' : 'rest',
  );
  const started = first.map(apply);
  await allOf([...started, Promise.allSettled(started).then(() => allOf(rest.map(apply)))]);
}
