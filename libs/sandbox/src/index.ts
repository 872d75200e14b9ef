export * from './bridge';
export * from './cloud-config';
export * from './sandbox';
export type { GuestSpec } from './spec';
