export * from './agent-end';
export * from './gateway-end';
export * from './splice';
export { LANES, type Channel, type Lane } from './protocol';
