import {
  ClusterRoleBindings,
  ClusterRoles,
  ConfigMaps,
  Secrets,
  ServiceAccounts,
} from '@ebbtide/controller-kit';
import type { Credential } from '@ebbtide/pki';
import { GROUP, LABELS, VAULT_CLIENT_SECRET, type Kind, type KubeObject } from '@ebbtide/sdk';
import { AUTH_MOUNT, layoutOf } from '@ebbtide/vault';
import { ClusterSecretStores, STORE_NAME } from './kinds';

export const PURPOSE = 'external-secrets';
export const ACCOUNT = 'ebbtide-external-secrets';
const ROLE = 'ebbtide:external-secrets';
const CA = 'ebbtide-vault-ca';
const RBAC = 'rbac.authorization.k8s.io';
const ESO_GROUPS = ['external-secrets.io', 'generators.external-secrets.io'];
const READ = ['get', 'list', 'watch'];

export interface Inputs {
  clusterId: string;
  namespace: string;
  vault: { url: string; ca: string | undefined; upSince: number | undefined };
  /** Whether the ClusterSecretStore can name its vault role. An older ESO can't, and the vault then tries each role in turn. */
  namesRole?: boolean;
}

export interface Installed {
  kind: Kind<KubeObject>;
  object: KubeObject;
}

/** ESO's objects in a tenant, apart from its CRDs and namespace. The ClusterSecretStore is last, since it refers to the others. */
export function objectsOf(
  { clusterId, namespace, vault, namesRole }: Inputs,
  client: Credential,
): Installed[] {
  const { mount, role } = layoutOf(clusterId);
  const inSecret = (key: string): object => ({ name: VAULT_CLIENT_SECRET, namespace, key });
  const provider = {
    server: vault.url,
    path: mount,
    version: 'v2',
    caProvider: vault.ca && { type: 'ConfigMap', name: CA, namespace, key: 'ca.crt' },
    auth: {
      cert: {
        path: AUTH_MOUNT,
        vaultRole: namesRole ? role : undefined,
        clientCert: inSecret('tls.crt'),
        secretRef: inSecret('tls.key'),
      },
    },
  };
  // Changing this annotation makes ESO check the store at once, not after a back-off of up to 15 minutes.
  const annotations = { [`${GROUP}/vault-up-since`]: vault.upSince && new Date(vault.upSince).toISOString() };
  const roleRef = { apiGroup: RBAC, kind: 'ClusterRole', name: ROLE };
  const subjects = [{ kind: 'ServiceAccount', namespace, name: ACCOUNT }];
  const data = { 'tls.crt': btoa(client.cert), 'tls.key': btoa(client.key) };
  const spec = { provider: { vault: provider } };
  return [
    installed(ServiceAccounts, { namespace, name: ACCOUNT }, { automountServiceAccountToken: false }),
    ...roles(),
    installed(ClusterRoleBindings, { name: ROLE }, { roleRef, subjects }),
    installed(ConfigMaps, { namespace, name: CA }, { data: { 'ca.crt': vault.ca ?? '' } }),
    installed(Secrets, { namespace, name: VAULT_CLIENT_SECRET }, { type: 'kubernetes.io/tls', data }),
    installed(ClusterSecretStores, { name: STORE_NAME, annotations }, { spec }),
  ];
}

function roles(): Installed[] {
  const role = (name: string, aggregateTo: string[], rules: object[]): Installed => {
    const labels = Object.fromEntries(aggregateTo.map((each) => [`${RBAC}/aggregate-to-${each}`, 'true']));
    return installed(ClusterRoles, { name, labels }, { rules });
  };
  const core = (resources: string[], verbs: string[]): object => ({ apiGroups: [''], resources, verbs });
  const eso = (resources: string[], verbs: string[]): object => ({ apiGroups: ESO_GROUPS, resources, verbs });
  const own = ['externalsecrets', 'secretstores', 'pushsecrets', 'passwords', 'uuids', 'sshkeys'];
  const write = ['create', 'update', 'patch', 'delete', 'deletecollection'];
  const ofEso = [
    eso(['*'], [...READ, ...write]),
    core(['secrets'], [...READ, 'create', 'update', 'patch', 'delete']),
    core(['serviceaccounts', 'configmaps'], READ),
    core(['namespaces'], [...READ, 'update', 'patch']),
    core(['serviceaccounts/token'], ['create']),
    { apiGroups: ['', 'events.k8s.io'], resources: ['events'], verbs: ['create', 'patch'] },
  ];
  return [
    role(ROLE, [], ofEso),
    role(`${ROLE}:view`, ['view'], [eso([...own, 'clustersecretstores', 'clusterexternalsecrets'], READ)]),
    role(`${ROLE}:edit`, ['edit'], [eso(own, write)]),
  ];
}

function installed(
  kind: Kind<KubeObject>,
  metadata: { labels?: object } & Record<string, unknown>,
  rest: object,
): Installed {
  const labels = { ...metadata.labels, [LABELS.purpose]: PURPOSE };
  return { kind, object: { metadata: { ...metadata, labels }, ...rest } };
}
