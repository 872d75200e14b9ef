export * from './address-policy';
export * from './client';
