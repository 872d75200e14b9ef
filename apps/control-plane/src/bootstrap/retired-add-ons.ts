import { allOf } from '@ebbtide/concurrency';
import type { KubeClient } from '@ebbtide/controller-kit';

const apiVersion = 'admissionregistration.k8s.io/v1';

/** An admission policy that warned that NetworkPolicies were not enforced. */
const POLICY_WARNING = { name: 'network-policies.ebbtide.dev' };

/** Deletes the add-ons that the first release applied to each cluster. Restored backups can contain them too. */
export async function removeRetiredAddOns(api: KubeClient): Promise<void> {
  const kinds = [
    { apiVersion, kind: 'ValidatingAdmissionPolicyBinding', plural: 'validatingadmissionpolicybindings' },
    { apiVersion, kind: 'ValidatingAdmissionPolicy', plural: 'validatingadmissionpolicies' },
  ];
  await allOf(kinds.map((kind) => api.delete(kind, POLICY_WARNING)));
}
