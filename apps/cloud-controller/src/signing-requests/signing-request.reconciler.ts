import { Clock } from '@ebbtide/clock';
import { ifAbsent, watch } from '@ebbtide/controller-kit';
import { Hosting, requestFor, Tenants } from '@ebbtide/hosting';
import type { Kind } from '@ebbtide/sdk';
import { Injectable } from '@nestjs/common';
import type {
  CertificateSigningRequest,
  CertificateSigningRequestCondition,
} from 'kubernetes-types/certificates/v1';

const SigningRequests: Kind<CertificateSigningRequest> = {
  apiVersion: 'certificates.k8s.io/v1',
  kind: 'CertificateSigningRequest',
  plural: 'certificatesigningrequests',
};

const FOR_CLIENTS =
  'The gateway accepts only tokens. Use `ebb kubeconfig NAME --name GRANT`, or the token of a ServiceAccount.';
const FOR_OTHERS =
  'Nodes get their certificates when they join. For a certificate of your own, use a signer that runs in the cluster, such as cert-manager.';

/** The Failed condition for an approved request to a built-in signer. None of those runs in a tenant cluster. */
export function failureOf(
  { spec: { signerName }, status }: CertificateSigningRequest,
  now: string,
): CertificateSigningRequestCondition | undefined {
  const has = (type: string): boolean => status?.conditions?.some((each) => each.type === type) ?? false;
  if (!signerName.startsWith('kubernetes.io/') || !has('Approved') || has('Failed') || status?.certificate)
    return undefined;
  const advice = signerName === 'kubernetes.io/kube-apiserver-client' ? FOR_CLIENTS : FOR_OTHERS;
  return {
    type: 'Failed',
    status: 'True',
    reason: 'SignerNotAvailable',
    message: `The signer ${signerName} does not run in this cluster, whose CA signs no CertificateSigningRequests. ${advice}`,
    lastUpdateTime: now,
  };
}

/** Marks approved requests to the built-in signers as Failed, so that their clients stop waiting. */
@Injectable()
export class SigningRequestReconciler {
  constructor(
    hosting: Hosting,
    private readonly tenants: Tenants,
    private readonly clock: Clock,
  ) {
    hosting.controller({
      name: 'signing-requests',
      for: tenants.inEach((tenant) =>
        watch(
          tenant.watch(SigningRequests),
          (request, { deleted }) =>
            !deleted &&
            failureOf(request, clock.timestamp()) &&
            requestFor(tenant.cluster, request.metadata?.name ?? ''),
        ),
      ),
      reconcile: (key) => this.reconcile(key),
      // One write at a time for each cluster, however many requests it makes.
      serializeBy: (key) => key.split('/')[0] ?? '',
    });
  }

  private async reconcile(key: string): Promise<undefined> {
    const [clusterId = '', name = ''] = key.split('/');
    const tenant = this.tenants.get(clusterId);
    const request = tenant?.watch(SigningRequests).get(name);
    const failure = request && failureOf(request, this.clock.timestamp());
    if (!tenant || !failure) return;
    const status = { conditions: [...(request.status?.conditions ?? []), failure] };
    await tenant.api.replace(SigningRequests, { ...request, status }, 'status').catch(ifAbsent);
  }
}
