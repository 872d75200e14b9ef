export * from './bridge';
export * from './cloud-config';
export * from './disk-space';
export * from './guest';
export * from './programs';
export * from './sandbox';
export * from './spec';
export { planCgroups } from './cgroups';
