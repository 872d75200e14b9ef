/** The largest batch of audit events that the archive accepts. The API server's batch size is derived from it. */
export const AUDIT_BATCH_BYTES = 8 * 2 ** 20;
export const AUDIT_FILE_MEGABYTES = 10;
/** How many rotated files are kept in addition to the current one. */
export const AUDIT_OLDER_FILES = 2;
