import type { Condition, Kind, KubeObject } from '@ebbtide/sdk';

export const STORE_NAME = 'ebbtide';

type EsoCondition = Partial<Pick<Condition, 'type' | 'message' | 'lastTransitionTime'> & { status: string }>;

export interface EsoObject extends KubeObject {
  status?: { conditions?: EsoCondition[] };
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

function kindOf<T extends EsoObject>(kind: string): Kind<T> {
  return { apiVersion: 'external-secrets.io/v1', kind, plural: `${kind.toLowerCase()}s` };
}

export const ExternalSecretKind = kindOf<ExternalSecret>('ExternalSecret');
export const ClusterExternalSecrets = kindOf<EsoObject>('ClusterExternalSecret');
export const ClusterSecretStores = kindOf<EsoObject>('ClusterSecretStore');

export function readiness(object: EsoObject | undefined): EsoCondition {
  return object?.status?.conditions?.find(({ type }) => type === 'Ready') ?? {};
}
