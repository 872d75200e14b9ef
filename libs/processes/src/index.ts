export * from './cgroup';
export * from './daemon';
export * from './expendable';
export * from './interruption';
export * from './restart-loop';
export * from './run';
export * from './supervisor';
