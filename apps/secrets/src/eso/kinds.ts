import type { Kind, KubeObject } from '@ebbtide/sdk';

export const STORE_NAME = 'ebbtide';
const API_VERSION = 'external-secrets.io/v1';

export interface EsoObject extends KubeObject {
  status?: { conditions?: { type: string; status: string; message?: string; lastTransitionTime?: string }[] };
}

export interface StoreRef {
  name?: string;
  kind?: string;
}

export interface Sourced {
  sourceRef?: { storeRef?: StoreRef; generatorRef?: object };
}

export interface ExternalSecret extends EsoObject {
  spec?: {
    secretStoreRef?: StoreRef;
    data?: (Sourced & { remoteRef?: { key?: string } })[];
    dataFrom?: (Sourced & { extract?: { key?: string }; find?: { path?: string } })[];
  };
}

export const ExternalSecretKind: Kind<ExternalSecret> = {
  apiVersion: API_VERSION,
  kind: 'ExternalSecret',
  plural: 'externalsecrets',
};
export const ClusterExternalSecrets: Kind<EsoObject> = {
  apiVersion: API_VERSION,
  kind: 'ClusterExternalSecret',
  plural: 'clusterexternalsecrets',
};
export const ClusterSecretStores: Kind<EsoObject> = {
  apiVersion: API_VERSION,
  kind: 'ClusterSecretStore',
  plural: 'clustersecretstores',
};

export function readiness(object: EsoObject | undefined): {
  status?: string;
  message?: string;
  lastTransitionTime?: string;
} {
  return object?.status?.conditions?.find(({ type }) => type === 'Ready') ?? {};
}
