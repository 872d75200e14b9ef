import { ifAbsent, type KubeClient } from '@ebbtide/controller-kit';
import { GROUP, type Kind, type KubeObject } from '@ebbtide/sdk';

/** Keeps a resource until what it stands for has been given back. */
export const FINALIZER = `${GROUP}/teardown`;

export async function removeFinalizer<T extends KubeObject>(
  api: KubeClient,
  kind: Kind<T>,
  object: T,
  finalizer = FINALIZER,
): Promise<void> {
  const { finalizers = [], resourceVersion } = object.metadata ?? {};
  if (!finalizers.includes(finalizer)) return;
  const metadata = { resourceVersion, finalizers: finalizers.filter((name) => name !== finalizer) };
  await api.patch(kind, object.metadata ?? {}, { metadata }).catch(ifAbsent);
}
