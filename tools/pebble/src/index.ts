export * from './acme-server';
export * from './dns-server';
export { freePort } from './program';
