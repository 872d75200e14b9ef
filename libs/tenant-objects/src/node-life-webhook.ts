import { GROUP } from '@ebbtide/sdk';
import type { Manifest } from './fixed-endpoints';

/** No host has this name. The egress proxy recognizes it, and passes the connection to the gateway's webhook. */
export const NODE_LIFE_HOST = 'node-life.ebbtide.invalid';

const IS_JOBS =
  "has(object.metadata.ownerReferences) && object.metadata.ownerReferences.exists(o, o.kind == 'Job')";

/** The webhook fails open, so pods can be created while the gateway is down. */
export function nodeLifeWebhook(caCert: string): Manifest[number] {
  return {
    apiVersion: 'admissionregistration.k8s.io/v1',
    kind: 'MutatingWebhookConfiguration',
    metadata: { name: 'ebbtide-node-life' },
    webhooks: [
      {
        name: `node-life.${GROUP}`,
        admissionReviewVersions: ['v1'],
        clientConfig: { url: `https://${NODE_LIFE_HOST}/`, caBundle: Buffer.from(caCert).toString('base64') },
        rules: [{ apiGroups: [''], apiVersions: ['v1'], operations: ['CREATE'], resources: ['pods'] }],
        matchConditions: [
          { name: 'may-have-a-deadline', expression: `has(object.spec.activeDeadlineSeconds) || ${IS_JOBS}` },
        ],
        failurePolicy: 'Ignore',
        sideEffects: 'NoneOnDryRun',
        timeoutSeconds: 5,
      },
    ],
  };
}
