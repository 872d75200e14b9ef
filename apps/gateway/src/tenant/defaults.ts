import { isConflict, StorageClasses, type KubeClient } from '@ebbtide/controller-kit';
import { allOf } from '@ebbtide/host';
import { DEFAULT_CLASS, SCRATCH, type Kind, type KubeObject } from '@ebbtide/sdk';
import { METRICS_API_SERVICE } from './metrics-api-service';

const ApiServices = { apiVersion: 'apiregistration.k8s.io/v1', kind: 'APIService', plural: 'apiservices' };

/** What a tenant may replace with its own. Each is made only where it is absent, and never changed. */
export async function offerDefaults(api: KubeClient): Promise<void> {
  await allOf([offerScratchClass(api), offerMetricsApi(api)]);
}

async function offerMetricsApi(api: KubeClient): Promise<void> {
  if (!(await api.get(ApiServices, METRICS_API_SERVICE.metadata)))
    await create(api, ApiServices, METRICS_API_SERVICE);
}

/** Of several defaults the newest counts, so ours would take new claims from a class that keeps their data. */
async function offerScratchClass(api: KubeClient): Promise<void> {
  const { items } = await api.list(StorageClasses, { metadataOnly: true });
  if (items.some(({ metadata }) => metadata?.name === SCRATCH.storageClass)) return;
  const hasDefault = items.some(({ metadata }) => metadata?.annotations?.[DEFAULT_CLASS] === 'true');
  const scratch = {
    metadata: { name: SCRATCH.storageClass, annotations: { [DEFAULT_CLASS]: String(!hasDefault) } },
    provisioner: SCRATCH.provisioner,
    volumeBindingMode: 'WaitForFirstConsumer',
  };
  await create(api, StorageClasses, scratch);
}

async function create(api: KubeClient, kind: Kind<KubeObject>, object: KubeObject): Promise<void> {
  await api.create(kind, object).catch((error: unknown) => {
    if (!isConflict(error)) throw error;
  });
}
