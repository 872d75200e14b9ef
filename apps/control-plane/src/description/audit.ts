import { AUDIT_BATCH_BYTES, AUDIT_FILE_MEGABYTES, AUDIT_OLDER_FILES } from '@ebbtide/archive';
import type { Placement } from '../runtime/runtime';
import type { Flags } from './tuning';

export function auditFlags({ folder, auditLog }: Placement): Flags {
  return {
    'audit-policy-file': `${folder}/audit-policy.json`,
    ...(auditLog
      ? {
          'audit-log-path': auditLog,
          'audit-log-maxsize': AUDIT_FILE_MEGABYTES,
          'audit-log-maxbackup': AUDIT_OLDER_FILES,
        }
      : {
          'audit-webhook-config-file': `${folder}/audit.kubeconfig`,
          'audit-webhook-batch-max-wait': '500ms',
          'audit-webhook-initial-backoff': '1s',
          'audit-webhook-truncate-enabled': true,
          'audit-webhook-truncate-max-batch-size': AUDIT_BATCH_BYTES / 2,
        }),
  };
}
