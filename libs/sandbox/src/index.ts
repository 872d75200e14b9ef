export * from './bridge';
export * from './cloud-config';
export * from './programs';
export * from './sandbox';
export * from './spec';
