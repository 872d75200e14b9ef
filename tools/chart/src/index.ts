export * from './files';
export * from './keys';
