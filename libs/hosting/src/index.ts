export * from './cluster-status';
export * from './finalizers';
export * from './hosting';
export * from './hosting.module';
export * from './snapshots';
export * from './stored-secrets';
export * from './tenants';
export * from './unchanged';
