import { allOf } from '@ebbtide/concurrency';
import { ifConflict, StorageClasses, type KubeClient } from '@ebbtide/controller-kit';
import { DEFAULT_CLASS, DURABLE, SCRATCH, type Kind, type KubeObject } from '@ebbtide/sdk';
import { METRICS_API_SERVICE } from '@ebbtide/tenant-objects';
import { createIngressClass } from './ingress-class';

const ApiServices = { apiVersion: 'apiregistration.k8s.io/v1', kind: 'APIService', plural: 'apiservices' };

/** Creates the default objects where they are absent. A tenant may replace them with its own. */
export async function createDefaults(api: KubeClient): Promise<void> {
  await allOf([createStorageClasses(api), createMetricsApi(api), createIngressClass(api)]);
}

async function createMetricsApi(api: KubeClient): Promise<void> {
  if (!(await api.get(ApiServices, METRICS_API_SERVICE.metadata)))
    await create(api, ApiServices, METRICS_API_SERVICE);
}

/**
 * Kubernetes uses the newest of several default classes, so `durable` is not marked default if the tenant chose
 * another.
 */
async function createStorageClasses(api: KubeClient): Promise<void> {
  const { items } = await api.list(StorageClasses);
  const names = items.map(({ metadata }) => metadata?.name);
  const defaults = items.flatMap(({ metadata }) =>
    metadata?.annotations?.[DEFAULT_CLASS] === 'true' ? [metadata.name] : [],
  );
  const marked = (className: string, isDefault: boolean): KubeObject => ({
    metadata: { name: className, annotations: { [DEFAULT_CLASS]: String(isDefault) } },
  });
  const scratch = {
    ...marked(SCRATCH.storageClass, false),
    provisioner: SCRATCH.provisioner,
    volumeBindingMode: 'WaitForFirstConsumer',
  };
  if (!names.includes(SCRATCH.storageClass)) await create(api, StorageClasses, scratch);
  const isTaken = items.some(
    ({ metadata, provisioner }) => metadata?.name === DURABLE.storageClass && provisioner !== DURABLE.driver,
  );
  const name = isTaken ? `ebbtide-${DURABLE.storageClass}` : DURABLE.storageClass;
  if (names.includes(name)) return;
  // In a cluster without the durable class, it was we who made scratch the default. Unmark it before creating the
  // durable class, so that a failure in between is retried.
  if (defaults.includes(SCRATCH.storageClass))
    await api.patch(StorageClasses, { name: SCRATCH.storageClass }, marked(SCRATCH.storageClass, false));
  const isDefault = defaults.every((each) => each === SCRATCH.storageClass);
  const durable = { ...marked(name, isDefault), provisioner: DURABLE.driver, allowVolumeExpansion: true };
  await create(api, StorageClasses, durable);
}

async function create(api: KubeClient, kind: Kind<KubeObject>, object: KubeObject): Promise<void> {
  await api.create(kind, object).catch(ifConflict);
}
