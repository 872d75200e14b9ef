export * from './client';
export * from './layout';
export * from './administration';
