import type { Manifest } from './fixed-endpoints';

export const RBAC = 'rbac.authorization.k8s.io';

export function binding(name: string, role: string, subject: object): Manifest[number] {
  return {
    apiVersion: `${RBAC}/v1`,
    kind: 'ClusterRoleBinding',
    metadata: { name },
    roleRef: { apiGroup: RBAC, kind: 'ClusterRole', name: role },
    subjects: [subject],
  };
}
