export * from './address-policy';
export * from './client';
export * from './connection-guard';
