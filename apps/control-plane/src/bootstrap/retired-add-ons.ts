import { allOf } from '@ebbtide/concurrency';
import type { KubeClient } from '@ebbtide/controller-kit';

const apiVersion = 'admissionregistration.k8s.io/v1';

/** It warned that NetworkPolicies were not enforced. */
const POLICY_WARNING = { name: 'network-policies.ebbtide.dev' };

/** Removes what the first release stored in each cluster, and so in each of its backups. */
export async function removeRetiredAddOns(api: KubeClient): Promise<void> {
  const kinds = [
    { apiVersion, kind: 'ValidatingAdmissionPolicyBinding', plural: 'validatingadmissionpolicybindings' },
    { apiVersion, kind: 'ValidatingAdmissionPolicy', plural: 'validatingadmissionpolicies' },
  ];
  await allOf(kinds.map((kind) => api.delete(kind, POLICY_WARNING)));
}
