export type { Executable } from './confined-process';
export * from './deployment-runner';
export * from './process-runner';
export * from './runner';
export { librariesOf } from './sandbox';
