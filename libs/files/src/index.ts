export * from './files';
export * from './text';
export * from './yaml';
