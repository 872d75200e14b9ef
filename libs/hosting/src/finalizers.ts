import { ifAbsent, isConflict, type KubeClient } from '@ebbtide/controller-kit';
import { GROUP, type Kind, type KubeObject } from '@ebbtide/sdk';

/** Keeps a resource until what it represents, such as a rented node or a volume's data, has been released. */
export const FINALIZER = `${GROUP}/teardown`;

/** Fails if the object is already being deleted, because the API server then rejects new finalizers. */
export async function addFinalizer<T extends KubeObject>(
  api: KubeClient,
  kind: Kind<T>,
  object: T,
  finalizer: string,
): Promise<T> {
  const { finalizers = [], resourceVersion, uid } = object.metadata ?? {};
  if (finalizers.includes(finalizer)) return object;
  const metadata = { resourceVersion, finalizers: [...finalizers, finalizer] };
  return api.patch(kind, object.metadata ?? {}, { metadata }).catch(async (error: unknown) => {
    const latest = isConflict(error) ? await api.get(kind, object.metadata ?? {}) : undefined;
    if (!latest || latest.metadata?.uid !== uid) throw error;
    return addFinalizer(api, kind, latest, finalizer);
  });
}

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
