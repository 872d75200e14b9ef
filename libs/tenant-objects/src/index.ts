export * from './callbacks';
export * from './fixed-endpoints';
export * from './grant-accounts';
export * from './manifest';
export * from './metrics-api-service';
export * from './node-life-webhook';
export * from './rbac';
