export * from './cluster-keys';
export * from './installation-keys';
export * from './issuer';
export * from './listener-certificate';
