export * from './client';
export * from './layout';
