export * from './client';
export * from './informer';
export * from './kinds';
export * from './kubeconfig';
export * from './work-queue';
export * from './logger';
export * from './lease';
