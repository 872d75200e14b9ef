export * from './acme-server';
export * from './dns-server';
