import type { KubeObject } from '@ebbtide/sdk';
import * as z from 'zod';
import { file } from './values';
import { checked, readDocuments } from './yaml-file';

const MAX_OBJECTS = 200;
const AGGREGATE = 'rbac.authorization.k8s.io/aggregate-to';

const viewNodes = {
  apiVersion: 'rbac.authorization.k8s.io/v1',
  kind: 'ClusterRole',
  metadata: {
    name: 'ebbtide:view-nodes',
    labels: { [`${AGGREGATE}-view`]: 'true', [`${AGGREGATE}-edit`]: 'true' },
  },
  rules: [{ apiGroups: [''], resources: ['nodes'], verbs: ['get', 'list', 'watch'] }],
};

export const DEFAULT_BOOTSTRAP: KubeObject[] = [viewNodes];

const list = z.object({ kind: z.string().endsWith('List'), items: z.array(z.unknown()) });
const object = z.looseObject({
  apiVersion: z.string().regex(/^([a-z0-9][-a-z0-9.]*\/)?[a-z][-a-z0-9]*$/, 'must be like v1 or apps/v1'),
  kind: z.string().min(1),
  metadata: z.looseObject({ name: z.string().min(1), namespace: z.string().optional() }),
});

/** The objects of a manifest, in its order. */
export function readBootstrap(path: string): KubeObject[] {
  const items = readDocuments(file(path)).flatMap(itemsOf);
  if (items.length > MAX_OBJECTS) throw new Error(`must be a manifest of at most ${MAX_OBJECTS} objects`);
  const seen = new Set<string>();
  return items.map((item, index) => {
    const result = checked(object, item, `a manifest, but object ${index + 1} is not valid`);
    const { apiVersion, kind, metadata } = result;
    const key = [apiVersion.split('/').at(-2), kind, metadata.namespace, metadata.name].join('/');
    if (seen.has(key)) throw new Error(`must name each object once, and has ${kind} ${metadata.name} twice`);
    seen.add(key);
    return result;
  });
}

function itemsOf(document: unknown): unknown[] {
  return list.safeParse(document).data?.items.flatMap(itemsOf) ?? [document];
}
