/** Of one batch, as the API server is told and the sink enforces. */
export const AUDIT_BATCH_BYTES = 8 * 2 ** 20;
export const AUDIT_FILE_MEGABYTES = 10;
/** Beside the present one. */
export const AUDIT_OLDER_FILES = 2;
