/** Where the operator enables the `cert` auth method for Ebbtide. */
export const AUTH_MOUNT = 'ebbtide';

/** The vault policy with all that the secrets service's token needs. */
export const SERVICE_POLICY = `path "auth/token/lookup-self" { capabilities = ["read"] }
path "auth/token/renew-self" { capabilities = ["update"] }
path "sys/mounts/ebbtide/*" { capabilities = ["create", "read", "update", "delete"] }
path "sys/policies/acl/ebbtide-cluster-*" { capabilities = ["create", "update", "delete"] }
path "auth/${AUTH_MOUNT}/certs/*" { capabilities = ["create", "update", "delete"] }
path "ebbtide/*" { capabilities = ["create", "read", "update", "delete", "list"] }
`;

/** The names of one cluster's objects in the vault, all derived from the cluster's random id. */
export interface ClusterLayout {
  mount: string;
  policy: string;
  role: string;
  /** The DNS name that the cluster's client certificates must have. */
  client: string;
}

export function layoutOf(clusterId: string): ClusterLayout {
  return {
    mount: `ebbtide/${clusterId}`,
    policy: `ebbtide-cluster-${clusterId}`,
    role: clusterId,
    client: `${clusterId}.clusters.ebbtide.invalid`,
  };
}
