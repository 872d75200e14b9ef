export * from './admin';
export type { EtcdAccess, EtcdConnection } from './connection';
export * from './data';
export type { EtcdHistory, Growth } from './history';
export { fieldAt, kubeObjectIn } from './protobuf';
export { securityProblem } from './version';
