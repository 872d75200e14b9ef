export * from './cgroup';
export * from './daemon';
export * from './expendable';
export * from './interruption';
export * from './restart-loop';
export * from './run';
export * from './signals';
export * from './supervisor';
