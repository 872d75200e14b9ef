import type { Kind, KubeObject } from '@ebbtide/sdk';

export interface ObjectRef {
  name?: string;
  namespace?: string;
}

export interface Selection {
  namespace?: string;
  labelSelector?: string;
  fieldSelector?: string;
  metadataOnly?: boolean;
}

export function pathOf(
  { apiVersion, plural }: Kind<KubeObject>,
  { namespace, name }: ObjectRef,
  subresource?: string,
): string {
  const parts = [...(namespace ? ['namespaces', namespace] : []), plural, name, subresource];
  const tail = parts.filter((part) => part !== undefined).map(encodeURIComponent);
  return `/${apiVersion === 'v1' ? 'api' : 'apis'}/${apiVersion}/${tail.join('/')}`;
}

export function queryOf(
  kind: Kind<KubeObject>,
  { namespace, labelSelector, fieldSelector }: Selection,
  more: object,
): string {
  const entries = Object.entries<unknown>({ labelSelector, fieldSelector, ...more }).filter(
    ([, value]) => value !== undefined,
  );
  return `${pathOf(kind, { namespace })}?${new URLSearchParams(entries as [string, string][]).toString()}`;
}
