export * from './agent-end';
export * from './gateway-end';
export * from './splice';
