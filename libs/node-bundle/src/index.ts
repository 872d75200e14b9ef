export * from './build';
export * from './guest-traits';
export * from './images';
export * from './layout';
export * from './node-setup';
export * from './user-data';
export * from './cache';
export * from './cni-plugin';
