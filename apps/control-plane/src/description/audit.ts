import { AUDIT_BATCH_BYTES, AUDIT_FILE_MEGABYTES, AUDIT_OLDER_FILES } from '@ebbtide/archive';
import type { Placement } from '../runtime/runtime';
import type { Flags } from './tuning';

/** The flags that send an API server's audit events to a file, or else to a webhook. */
export function auditFlags({ folder, auditLog }: Placement): Flags {
  const policy = { 'audit-policy-file': `${folder}/audit-policy.json` };
  const rotation = { 'audit-log-maxsize': AUDIT_FILE_MEGABYTES, 'audit-log-maxbackup': AUDIT_OLDER_FILES };
  if (auditLog) return { ...policy, 'audit-log-path': auditLog, ...rotation };
  return {
    ...policy,
    'audit-webhook-config-file': `${folder}/audit.kubeconfig`,
    'audit-webhook-batch-max-wait': '500ms',
    'audit-webhook-initial-backoff': '1s',
    'audit-webhook-truncate-enabled': true,
    'audit-webhook-truncate-max-batch-size': AUDIT_BATCH_BYTES / 2,
  };
}
