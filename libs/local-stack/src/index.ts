export * from './credentials';
export * from './down';
export * from './folder';
export * from './inspect';
export * from './network';
export * from './record';
export * from './up';
export * from './hosting-setup';
