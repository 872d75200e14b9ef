// These are separate from the schemas and payloads that use them, so that a client need not load the validation
// libraries.

export const OPERATOR_KIND_PATTERN = /^[a-z][-a-z0-9]*(\.[a-z0-9][-a-z0-9]*){2,}$/;
export const MAX_OPERATOR_KINDS = 20;
export const MAX_GRANTS = 100;
export const MAX_KEPT_BACKUPS = 100;
export const ROLES = ['view', 'edit', 'admin'] as const;

export const ESO_MODES = ['auto', 'on', 'off'] as const;

export const DEFAULT_DISK = '20Gi';
export const AUDIT_TAIL = { usual: 100, most: 10_000 } as const;
/** The content type of a backup that its owner has decrypted. */
export const ARCHIVE_TYPE = 'application/vnd.ebbtide.backup+gzip';

/** The loopback ports on which the CLI waits for the OAuth redirect. An OAuth client has to declare them in advance. */
export const LOGIN_PORTS = [43_871, 43_872, 43_873, 43_874] as const;

/** In a `102 Processing` response, it names the account's other backup or restore that this one is waiting for. */
export const WAITS_FOR_HEADER = 'ebbtide-waits-for';

export const MAX_WAKES_PER_DAY = 100_000;
/** How many wakes a Cluster's status lists. */
export const MAX_WAKES_KEPT = 20;

/** The IngressClass of every cluster, which the gateway serves. */
export const INGRESS_CLASS = { name: 'ebbtide', controller: 'ebbtide.dev/ingress' } as const;

/** How many clusters one request may apply. */
export const MAX_APPLIED_CLUSTERS = 50;

export const SECRET_LIMITS = {
  /** The total size of the keys and values at one path. */
  bytes: 256 * 1_024,
  keys: 200,
  paths: 500,
  versions: 10,
} as const;
