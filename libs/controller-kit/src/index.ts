export * from './client';
export { ifAbsent, isConflict, isRefusedByUserChange, KubeError } from './errors';
export * from './informer';
export * from './kinds';
export * from './kubeconfig';
export * from './work-queue';
export * from './logger';
export * from './lease';
export { pathOf, type ObjectRef, type Selection } from './paths';
