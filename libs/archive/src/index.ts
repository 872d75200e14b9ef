export * from './archive';
export * from './audit-logs';
export * from './chunk-store';
export * from './disk-archive';
export * from './files';
export * from './remote-archive';
export * from './retention';
export * from './cluster-backups';
