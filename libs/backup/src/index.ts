export * from './archive';
export * from './encryption';
export * from './files';
export * from './key-file';
