import type { Condition } from '@ebbtide/sdk';

export const VAULT_READY = 'VaultReady';
export const ESO_READY = 'ExternalSecretsReady';

export type ConditionState = Pick<Condition, 'status' | 'reason' | 'message'>;

export function notReady(reason: string, message: string): ConditionState {
  return { status: 'False', reason, message: message.slice(0, 1_024) };
}

export const ESO = {
  ready: {
    status: 'True',
    reason: 'Ready',
    message: 'ESO runs, and the ClusterSecretStore ebbtide is ready.',
  },
  starting: notReady('Starting', 'ESO is being installed and started.'),
  notRunning: notReady('ClusterNotRunning', 'ESO starts with the control plane.'),
  switchingOff: notReady(
    'SwitchingOff',
    "ESO is switched off. Its ClusterSecretStore and roles are removed at the cluster's next start.",
  ),
  switchedOff: notReady(
    'SwitchedOff',
    'ESO is switched off. `ebb cluster set NAME --external-secrets on` starts it.',
  ),
  foreign: notReady(
    'ForeignInstallation',
    "The cluster has ESO's CRDs from elsewhere, and they are left alone. `ebb cluster set NAME --external-secrets on` takes them over.",
  ),
  unconfined: notReady(
    'NetworkPolicyNotEnforced',
    "Secrets are stored, but none is synced: the hosting cluster enforces no NetworkPolicy, so a secret store could call into its network. Its operator can have them enforced, or accept that with the chart's value externalSecrets.allowUnconfined.",
  ),
  confinementUnknown: notReady(
    'NetworkPolicyUnknown',
    'ESO starts once the hosting cluster is known to enforce NetworkPolicies. The check needs a gateway pod that answers.',
  ),
  notConfigured: notReady(
    'NotConfigured',
    'Secrets are stored, but none is synced: this installation has no External Secrets Operator. Its operator can get one from https://github.com/external-secrets/external-secrets, and set EBBTIDE_EXTERNAL_SECRETS to the program and EBBTIDE_ESO_BUNDLE to its CRDs.',
  ),
} satisfies Record<string, ConditionState>;

export function vaultCondition({ problem }: { problem?: string }): ConditionState {
  return problem === undefined
    ? { status: 'True', reason: 'Ready', message: "The vault is available, and holds the cluster's secrets." }
    : notReady(
        'VaultUnavailable',
        `${problem} Secrets in the cluster stay as they are, and syncing resumes by itself.`,
      );
}
