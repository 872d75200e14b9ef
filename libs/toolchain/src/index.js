export * from './catalogue.js';
export * from './lock.js';
export * from './programs.js';
export * from './shell.js';
export * from './sqlite.js';
export { STACK } from './packages.js';
