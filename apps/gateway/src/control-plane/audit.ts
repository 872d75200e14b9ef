import type { Placement } from './runtime';
import type { Flags } from './tuning';

/** No such host exists: the egress proxy hands the stream to the audit sink. */
export const AUDIT_ADDRESS = 'audit.ebbtide.invalid:80';
/** Of one batch, as the API server is told and the sink enforces. */
export const AUDIT_BATCH_BYTES = 8 * 2 ** 20;
export const AUDIT_FILE_MEGABYTES = 10;
/** Beside the present one. */
export const AUDIT_OLDER_FILES = 2;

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
